import pytest

from tests.adapters.libraries import (
    LABELS,
    LM,
    LOGITS,
    SAMPLE,
    TEXT,
    real_torchaudio,
    utterances,
    write_lexicon,
)

torch = pytest.importorskip("torch")
ours = pytest.importorskip("beamcli.adapters.torchaudio")

EMISSIONS = torch.from_numpy(LOGITS)[None]
WORDS = sorted(set((SAMPLE / "corpus.txt").read_text().upper().split()))


@pytest.fixture(scope="module")
def lexicon(tmp_path_factory):
    return write_lexicon(tmp_path_factory.mktemp("lexicon") / "lexicon.txt", WORDS)


def on_both(program, lexicon, tokens=LABELS, **options):
    libraries = real_torchaudio(), ours
    return [program(each.ctc_decoder(lexicon, tokens, blank_token="<pad>", **options)) for each in libraries]


def described(hypothesis):
    tensors = [(each.dtype, each.tolist()) for each in (hypothesis.tokens, hypothesis.timesteps)]
    return hypothesis._fields, hypothesis.words, type(hypothesis.score), tensors


@pytest.mark.parametrize(
    "options", [{}, {"lm": LM}, {"lm": LM, "lm_weight": 1.2, "word_score": -0.3, "sil_score": -0.2}], ids=len
)
def test_the_best_hypothesis_is_the_same(lexicon, options):
    theirs, mine = on_both(lambda decoder: decoder(EMISSIONS), lexicon, nbest=3, log_add=True, **options)
    assert [len(found) for found in mine] == [len(found) for found in theirs]
    assert mine[0][0].words == theirs[0][0].words
    assert mine[0][0].score == pytest.approx(theirs[0][0].score, abs=1)
    theirs, mine = on_both(lambda decoder: decoder(EMISSIONS)[0][0], lexicon, **options)
    assert described(mine) == described(theirs)


def test_a_padded_batch_without_a_lexicon_gives_the_same_tokens(tmp_path):
    (tmp_path / "tokens.txt").write_text("\n".join(LABELS) + " z\n")
    matrices = list(map(torch.from_numpy, utterances()[:6]))
    batch = torch.nn.utils.rnn.pad_sequence(matrices, batch_first=True, padding_value=1.0)

    def program(decoder):
        best = [found[0] for found in decoder(batch, torch.tensor(list(map(len, matrices))))]
        return [(described(each), decoder.idxs_to_tokens(each.tokens)) for each in best]

    theirs, mine = on_both(program, None, str(tmp_path / "tokens.txt"))
    assert mine == theirs


def test_incremental_calls_give_what_one_call_does(lexicon):
    def program(decoder):
        for _ in range(2):
            decoder.decode_begin()
            for chunk in EMISSIONS[0].split(7):
                decoder.decode_step(chunk)
            decoder.decode_end()
        return described(decoder.get_final_hypothesis()[0])

    theirs, mine = on_both(program, lexicon, lm=LM)
    assert mine == theirs and mine[1] == TEXT.split()


def test_a_word_outside_the_lexicon_is_replaced_or_marked(tmp_path):
    short = write_lexicon(tmp_path / "lexicon.txt", sorted(set(TEXT.split()) - {"BREAD"}))
    forced, marked = (
        ours.ctc_decoder(short, LABELS, blank_token="<pad>", **options)(EMISSIONS)[0][0].words
        for options in ({}, {"unk_score": -3, "unk_word": "?"})
    )
    assert set(forced) <= set(TEXT.split()) - {"BREAD"} and marked == TEXT.replace("BREAD", "?").split()


def test_a_missing_blank_and_a_lone_matrix_are_errors(lexicon):
    with pytest.raises(ValueError, match="blank_token is '-'"):
        ours.ctc_decoder(lexicon, LABELS)
    with pytest.raises(ValueError, match="expected batch, frame, token"):
        ours.ctc_decoder(lexicon, LABELS, blank_token="<pad>")(EMISSIONS[0])
