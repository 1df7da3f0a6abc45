# /etc/shardwatch/shardwatch.yml, for shardwatch.service. docs/configuration.md has every key.
clusters:
  - name: shop
    addresses: postgres://monitor@db-1.example.org:4327,db-2.example.org:4327,db-3.example.org:4327
    password_file: /run/credentials/shardwatch.service/password
    # allow_plain_http: true # for Picodata without HTTPS, if its password may cross this network in clear
