from duely.billing.values import Value


class MailSettings(Value):
    enabled: bool = True
