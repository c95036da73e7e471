from duely.operations.relay import Channel

CHANNELS: list[Channel] = []
