import math

import numpy as np
import pytest

from beamcli.core.errors import InputError, UsageError
from beamcli.core.vocabulary import Vocabulary
from beamcli.sequence.generator import Generator
from beamcli.sequence.step_model import StepModel
from beamcli.sequence.table import TableModel
from tests.sequence.tables import END, every_output, follow_the_likeliest, length_scale, random_table

PENALTIES = [("power", 0), ("power", 1), ("power", 2.5), ("power", -1), ("gnmt", 0.6), ("gnmt", 4)]


class CountingTable(TableModel):
    rows = 0

    def start(self, inputs):
        self.rows += len(inputs)
        return super().start(inputs)


@pytest.mark.parametrize(("kind", "power"), PENALTIES)
@pytest.mark.parametrize("search", [{"beam_width": 400}, {"decoder": "exhaustive"}])
def test_wide_search_equals_brute_force(search, kind, power):
    for seed in range(25):
        table, nbest = random_table(seed), 1 + seed % 7
        generator = Generator(
            table, max_length=4, nbest=nbest, length_norm=kind, length_penalty=power, **search
        )
        expected = sorted(every_output(table, 4), key=lambda out: -out[2] / length_scale(kind, power, out[1]))
        found = generator.generate().nbest
        assert [each.text for each in found] == [text for text, *_ in expected[:nbest]]
        for each, (_, length, log_probability, cut) in zip(found, expected, strict=False):
            assert each.score == each.acoustic == pytest.approx(log_probability)
            assert (len(each.tokens), bool(each.truncated)) == (length, cut)
            normalised = pytest.approx(log_probability / length_scale(kind, power, length))
            assert each.normalised_score == (normalised if power else None)


@pytest.mark.parametrize(("kind", "power"), PENALTIES)
def test_width_one_is_greedy(kind, power):
    for seed in range(40):
        table = random_table(seed)
        narrow = Generator(table, max_length=4, beam_width=1, length_norm=kind, length_penalty=power)
        assert narrow.generate().text == follow_the_likeliest(table, 4)
        assert narrow.generate() == narrow.replace(decoder="greedy", beam_width=None).generate()


@pytest.mark.parametrize(("kind", "power"), PENALTIES[:-1])
def test_early_stopping_saves_work_and_changes_nothing(kind, power):
    saved = 0
    for seed in range(60):
        model = CountingTable(random_table(seed, "AB", depth=7))
        options = {
            "beam_width": 2 + seed % 4,
            "nbest": 1 + seed % 3,
            "length_norm": kind,
            "length_penalty": power,
        }
        generator = Generator(model, max_length=7, **options)
        early, early_rows = generator.generate(), model.rows
        generator._plan = generator._plan._replace(stop_early=False)
        assert generator.generate() == early
        saved += model.rows - 2 * early_rows
    assert saved > 0


def test_a_late_hypothesis_can_win_by_its_length():
    table = {"": {END: 0.9, "A": 0.1}, "*": {"A": 1.0}, "A" * 40: {END: 1.0}}
    assert Generator(table).generate().text == ""
    assert Generator(table, length_penalty=1).generate().text == "A" * 40
    assert Generator(table, length_penalty=1, beam_threshold=1).generate().text == ""


def test_a_batch_equals_its_inputs_one_by_one():
    generator = Generator(random_table(3, depth=6), max_length=4, beam_width=3, nbest=3, batch_size=2)
    prefixes = ["", "A", "CB", "B", "AA", "C", "BA", "", "CC", "AB"]
    assert generator.generate_batch(prefixes) == [generator.generate(prefix) for prefix in prefixes]


def test_a_bad_input_can_be_returned_in_its_place():
    generator = Generator(random_table(0))
    first, bad, last = generator.generate_batch(["A", "Q", "B"], errors="return")
    assert (first, last) == (generator.generate("A"), generator.generate("B"))
    assert "'Q'" in str(bad)
    with pytest.raises(InputError, match="'Q'"):
        generator.generate_batch(["A", "Q"])


def test_outputs_with_one_text_are_merged_and_the_best_stands():
    table = {"": {"a": 0.4, " ": 0.3, "A": 0.2, "b": 0.1}, " ": {"a": 1.0}, "A": {"!": 1.0}}
    plain = Generator(table, nbest=9).generate().nbest
    assert [(each.text, round(math.exp(each.score), 6)) for each in plain] == [
        ("a", 0.4),
        ("A!", 0.2),
        ("b", 0.1),
    ]
    assert [each.text for each in Generator(table, nbest=2, distinct="normalised").generate().nbest] == [
        "a",
        "b",
    ]


def test_ties_go_to_the_lower_token_ids():
    found = Generator({"*": {"B": 0.5, "A": 0.5}}, max_length=2, nbest=4).generate().nbest
    assert [each.text for each in found] == ["BB", "BA", "AB", "AA"]


def test_the_samples(sample):
    best = Generator(sample / "tables" / "wazg.json", beam_width=2, max_length=4).generate().nbest[0]
    assert (best.text, math.exp(best.score), best.truncated) == ("WAZG", pytest.approx(0.2304), True)
    beam = Generator(sample / "tables" / "greedy-loses.json", beam_width=2)
    assert (beam.replace(beam_width=1).generate().text, beam.generate().text) == ("the cat", "thank you")


def test_exhaustive_search_refuses_a_large_job_by_its_size():
    uniform = {"*": dict.fromkeys("ABCDEFGHIJKLMNOPQRST", 0.05)}
    with pytest.raises(UsageError, match="160,000 prefixes of length 4"):
        Generator(uniform, decoder="exhaustive", max_length=30).generate()


class Countdown(StepModel):
    """Writes `x` as many times as its input says."""

    vocabulary = Vocabulary(("x", "end"), (b"x", b""), -1)
    end_tokens = (1,)

    def start(self, inputs):
        left = np.asarray(inputs)
        return left, np.log(np.where(left[:, None] > 0, [0.99, 0.01], [0.01, 0.99]))

    def step(self, state, parents, tokens):
        return self.start(state[parents] - 1)


def test_a_custom_model():
    assert [result.text for result in Generator(Countdown()).generate_batch([3, 0, 1])] == ["xxx", "", "x"]


def test_nan_is_an_error():
    class Broken(Countdown):
        def step(self, state, parents, tokens):
            return state, np.full((len(parents), 2), np.nan)

    with pytest.raises(InputError, match="NaN"):
        Generator(Broken()).generate(3)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"max_length": 0}, "max_length"),
        ({"batch_size": 1.5}, "batch_size"),
        ({"length_norm": "mean"}, "length_norm"),
        ({"language": "en"}, "Whisper"),
        ({"device": "cuda"}, "device"),
        ({"timestamps": True}, "CTC"),
        ({"beam_widht": 3}, "beam_width"),
    ],
)
def test_wrong_options_are_named(options, named):
    with pytest.raises(UsageError, match=named):
        Generator({"": {"A": 1.0}}, **options)
