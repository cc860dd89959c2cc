import numpy as np

from beamcli.evaluation.tuning.ladder import LadderSearch


def search_over(errors, sizes=(15, 15), start=(3, 3)):
    return LadderSearch(
        dict(zip("abc", start, strict=False)),
        dict(zip("abc", map(range, sizes), strict=False)),
        ["a", "b"],
        lambda settings: [np.atleast_1d(errors(*map(int, weights.values()))) for weights in settings],
    )


def test_a_broad_valley_beats_a_lucky_point():
    def errors(a, b):
        return 95 if (a, b) == (1, 1) else 100 + 3 * ((a - 5) ** 2 + (b - 4) ** 2)

    assert search_over(errors).fit() == (5, 4)


def test_the_search_leaves_its_first_window_and_follows_every_weight():
    def errors(a, b, c):
        return (a - 12) ** 2 + (b - c - 5) ** 2 + 50 * (c - 4) ** 2

    assert search_over(errors, (15, 15, 8), (3, 3, 1)).fit() == (12, 9, 4)


def test_data_that_shows_nothing_changes_nothing():
    assert search_over(lambda a, b: 7).fit() == (3, 3)


def test_held_out_errors_do_not_share_the_luck_of_the_fit():
    noise = np.random.default_rng(0).poisson(2, (20, 15, 15, 50))
    fitted = held_out = 0
    for table in noise:
        search = search_over(lambda a, b, table=table: table[a, b])
        fitted += table[search.fit()].mean() / len(noise)
        held_out += search.held_out_errors(np.arange(50) // 10).mean() / len(noise)
    assert fitted < 1.85
    assert abs(held_out - 2) < 0.1
