"""The labelling function that taxi.toml names."""

IN_TAXI = 4


def labels(observation, action, next_observation, info):
    before, _ = passenger_and_destination(observation)
    after, destination = passenger_and_destination(next_observation)
    if before != IN_TAXI and after == IN_TAXI:
        return {"pickup"}
    if before == IN_TAXI and after == destination:
        return {"dropoff"}
    return set()


def passenger_and_destination(observation):
    """Taxi's observation is ((row * 5 + column) * 5 + passenger) * 4 + destination."""
    return divmod(observation % 20, 4)
