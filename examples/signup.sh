#!/bin/sh
# Signs a customer up with curl, pauses the subscription and resumes it.
#
#   export DUELY_KEY=$(duely keys create shop)
#   sh examples/signup.sh [ID]
set -eu

url=${DUELY_URL:-http://127.0.0.1:8400}
id=${1:-sub_curl}

# Stops the script on any error, including the 402 of a declined card.
post() {
    path=$1
    shift
    curl --silent --show-error --fail-with-body --write-out '\n' --request POST "$url/v1$path" \
        --header "Authorization: Bearer ${DUELY_KEY:?make one with: duely keys create shop}" \
        --header 'Content-Type: application/json' "$@"
}

# Safe to repeat: the same signup under the same ID charges once.
post /subscriptions --data @- <<JSON
{
  "id": "$id",
  "customer": {"id": "ada", "email": "ada@example.com", "name": "Ada"},
  "currency": "EUR",
  "interval": "1 month",
  "timezone": "Europe/Berlin",
  "lines": [{"name": "Membership", "unit_price": "19.99", "quantity": 2}],
  "payment_method": {"gateway": "stripe", "customer": "cus_123", "token": "pm_card_visa"},
  "first_cycle": "charge"
}
JSON

# A command is safe to repeat under its key.
post "/subscriptions/$id/pause" --header 'Idempotency-Key: holiday-starts'
post "/subscriptions/$id/resume" --header 'Idempotency-Key: holiday-ends'
