from duely.billing.values import Value


class ShopSettings(Value):
    kind: str | None = None
