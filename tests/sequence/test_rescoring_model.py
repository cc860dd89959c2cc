import pytest

from beamcli.sequence.rescoring.causal_model import CausalScorer, recase, vocabulary_case


@pytest.mark.parametrize(
    ("texts", "written"),
    [
        (["I THINK I'M IN", "A", ""], ["I think I'm in.", "A.", ""]),
        (["so do i", "'tis the boys'"], ["So do I.", "'Tis the boys'."]),
        (["WHO, ME? YES. ÉTÉ!"], ["Who, me? Yes. Été!"]),
        (["<unk> WENT <unk>"], ["<unk> went <unk>."]),
        (["Ask NASA", "ask nasa"], ["Ask NASA", "ask nasa"]),
        (["打开 GPS"], ["打开 GPS"]),
    ],
)
def test_single_case_lists_become_sentences(texts, written):
    assert recase(texts, "mixed") == written


def test_a_single_case_model_gets_its_own_case():
    assert recase(["Ask me"], vocabulary_case({"ĠTHE", "ING", "a", "A", "7"})) == ["ASK ME"]
    assert recase(["ASK ME"], vocabulary_case({"Ġthe", "ing", "a", "A", "<0x0A>"})) == ["ask me"]
    assert recase(["ASK ME"], vocabulary_case({"Ġthe", "ĠThe"})) == ["Ask me."]
    assert recase(["Ask me"], vocabulary_case({"A", "B", " "})) == ["ASK ME"]


@pytest.fixture(scope="module")
def stock():
    transformers = pytest.importorskip("transformers")
    name = "distilbert/distilgpt2"
    return transformers.AutoModelForCausalLM.from_pretrained(
        name
    ), transformers.AutoTokenizer.from_pretrained(name)


def last_scores(network, tokens):
    import torch

    with torch.no_grad():
        logits = network(torch.tensor([tokens[:-1]])).logits[0]
    return logits.log_softmax(-1)[range(len(logits)), tokens[1:]]


@pytest.mark.models
def test_scores_equal_a_plain_forward_pass_over_the_sentence(stock):
    network, tokenizer = stock
    scores = CausalScorer("distilbert/distilgpt2").score(
        [["I SAW THE CAT", "I SAW THE", "I SAW A CAT", ""], []]
    )
    texts = ["I saw the cat.", "I saw the.", "I saw a cat.", ""]
    expected = [last_scores(network, [50256, *tokenizer.encode(text), 50256]).sum().item() for text in texts]
    assert scores == [pytest.approx(expected, abs=1e-3), []]


@pytest.mark.models
def test_every_token_of_a_text_too_long_for_the_model_is_scored_once(stock, tmp_path):
    import transformers

    tokenizer, size = stock[1], 12
    config = transformers.GPT2Config(n_positions=size, n_embd=8, n_layer=1, n_head=1, initializer_range=0.5)
    network = transformers.GPT2LMHeadModel(config).eval()
    network.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    texts = [" ".join(map(str, range(count))) for count in range(10, 26)]
    with pytest.warns(UserWarning, match="longer than 12 tokens"):
        (scores,) = CausalScorer(tmp_path, as_is=True).score([texts])
    for text, score in zip(texts, scores, strict=True):
        tokens = [50256, *tokenizer.encode(text), 50256]
        # Each token sees what precedes it in the first window that holds it; windows start every 6 tokens.
        starts = {place: max(0, (place - 7) // 6 * 6) for place in range(1, len(tokens))}
        expected = sum(last_scores(network, tokens[start : place + 1])[-1] for place, start in starts.items())
        assert score == pytest.approx(expected.item(), abs=1e-3)
