from duely.billing.values import Value


class WebhookSettings(Value):
    enabled: bool = True
