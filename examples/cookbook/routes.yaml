reads:
  match: [GET /orders/, POST /shop.Orders/Get]
  pipeline: TIMEOUT(3s) > RETRY(3) > CB(50%)
reports:
  match: /reports/
  timeout: 1m
