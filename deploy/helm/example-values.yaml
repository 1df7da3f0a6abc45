# helm install shardwatch deploy/helm/shardwatch --values deploy/helm/example-values.yaml
image:
  repository: registry.example.org/shardwatch

externalUrls: # where a phone reaches each group
  main: https://shardwatch.example.org

secret:
  existing: shardwatch-passwords # with the keys shop and sessions

clusters:
  - name: shop
    addresses: postgres://monitor@shop-0.shop:4327,shop-1.shop:4327,shop-2.shop:4327
    password_file: shop
    # allow_plain_http: true # for Picodata without HTTPS, if its password may cross this network in clear
  - name: sessions
    addresses: tarantool://monitor@sessions-0.sessions:3301,sessions-1.sessions:3301
    password_file: sessions
    group: edge
