"""Back-off models as dictionaries, to check the compiled ones against."""

import gzip
from pathlib import Path

import numpy as np

MODELS = Path(__file__).parent / "models"


def read_entries(path):
    """Each n-gram's log10 probability and back-off, from a tidy ARPA file."""
    text = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
    rows = [[*line.split("\t"), 0] for line in text.split("\n") if "\t" in line]
    return {tuple(row[1].split(" ")): (float(row[0]), float(row[2])) for row in rows}


def arpa_text(entries, order):
    sections = [[ngram for ngram in entries if len(ngram) == length] for length in range(1, order + 1)]
    lines = ["\\data\\", *(f"ngram {n}={len(section)}" for n, section in enumerate(sections, 1))]
    for n, section in enumerate(sections, 1):
        lines += ["", f"\\{n}-grams:"]
        for ngram in section:
            probability, backoff = entries[ngram]
            lines.append(f"{probability}\t{' '.join(ngram)}" + (f"\t{backoff}" if n < order else ""))
    return "\n".join([*lines, "", "\\end\\", ""])


def log10_probability(entries, ngram):
    if ngram in entries:
        return entries[ngram][0]
    return entries.get(ngram[:-1], (0, 0))[1] + log10_probability(entries, ngram[1:])


def naive_scores(entries, order, sentences):
    scores = []
    for sentence in sentences:
        words = ("<s>", *(word if (word,) in entries else "<unk>" for word in sentence), "</s>")
        ends = range(2, len(words) + 1)
        scores += [log10_probability(entries, words[max(end - order, 0) : end]) for end in ends]
    return np.array(scores)


def model_scores(model, sentences):
    """What `naive_scores` gives, from a loaded model."""
    ids = {word: index for index, word in enumerate(model.words())}
    rows = [[~model.begin_id, *(ids.get(word, 0) for word in words), model.end_id] for words in sentences]
    sequence = np.concatenate(rows)
    return model.score_ids(sequence)[sequence >= 0]


def sentences_for(entries, seed=0, count=300):
    """Runs of the model's own n-grams, so that every order is hit and backed off from."""
    random, ngrams = np.random.default_rng(seed), [*entries, ("never-seen",)]
    picks = [random.integers(len(ngrams), size=random.integers(5)) for _ in range(count)]
    return [[word for pick in row for word in ngrams[pick]] for row in picks]


def quiet_kenlm(kenlm, path):
    config = kenlm.Config()
    config.show_progress = False
    return kenlm.Model(str(path), config)


def kenlm_scores(kenlm, path, sentences):
    model = quiet_kenlm(kenlm, path)
    return np.array([score for words in sentences for score, *_ in model.full_scores(" ".join(words))])
