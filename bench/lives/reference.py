from bench.lives.trace import Figures, Happened, Json


class Reference:
    def __init__(self, setup: Json) -> None: ...

    def take(self, happened: Happened) -> Figures:
        raise NotImplementedError
