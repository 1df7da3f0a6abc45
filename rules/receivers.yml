# Examples for `receivers` in alertmanager.yml. Copy the ones that you use under `page` or `ticket`.
receivers:
  - name: slack
    slack_configs:
      - api_url_file: /etc/alertmanager/slack-url
        send_resolved: true
        title: '{{ template "shardwatch.slack_title" . }}'
        fallback: '{{ template "shardwatch.slack_title" . }}' # what a phone shows on its lock screen
        title_link: "{{ (index .Alerts 0).Annotations.status_url }}"
        text: '{{ template "shardwatch.slack_text" . }}'

  - name: telegram
    telegram_configs:
      - bot_token_file: /etc/alertmanager/telegram-token # before Alertmanager 0.26, use bot_token
        chat_id: -1001234567890
        parse_mode: "" # plain text, since a command can have < or _ in it
        message: |-
          {{ template "shardwatch.title" . }}
          {{ template "shardwatch.text" . }}

  - name: pagerduty
    pagerduty_configs:
      - routing_key_file: /etc/alertmanager/pagerduty-key
        description: '{{ template "shardwatch.title" . }}'
        severity: "{{ .CommonLabels.severity }}"
        details:
          firing: '{{ template "shardwatch.text" . }}'
          resolved: ""
        links:
          - {text: Status, href: "{{ (index .Alerts 0).Annotations.status_url }}"}
          - {text: Runbook, href: "{{ (index .Alerts 0).Annotations.runbook_url }}"}

  - name: email
    email_configs:
      - to: oncall@example.org
        from: alertmanager@example.org
        smarthost: smtp.example.org:587
        send_resolved: true
        headers:
          Subject: '{{ template "shardwatch.title" . }}'
        html: ""
        text: '{{ template "shardwatch.text" . }}'
