"""Rescoring wav2vec2's 10-best lists with GPT-2, against scoring each list as a padded batch.

    python -m tests.benchmarks.rescore [--lists N] [--threads N] [--no-fit]

Needs BEAMCLI_TEST_DATA. Times run from texts in memory to log-probabilities, with the model loaded.
"""

import argparse
import time

import jiwer
import numpy as np
import torch
import transformers

from beamcli import Decoder
from beamcli.evaluation.rescore_weights import fit_weights
from beamcli.formats.transcripts.files import read_transcripts
from beamcli.sequence.rescoring.causal_model import recase
from beamcli.sequence.rescoring.rescorer import Rescorer, Weights, rerank
from tests.benchmarks.harness import DATA, LM

MODEL = "openai-community/gpt2"
TURN = 32  # lists; the two methods take turns, so that a busy machine slows both alike


def first_pass(name):
    folder = DATA / "wav2vec2"
    decoder = Decoder(vocab=folder / "vocab.json", lm=LM, nbest=10)
    matrices, references = np.load(folder / f"{name}.npz"), read_transcripts(folder / f"{name}.refs.txt")
    return decoder.decode_batch(list(matrices.values())), [references[id] for id in matrices]


def padded_scorer():
    """The usual way, with transformers as it comes."""
    network = transformers.AutoModelForCausalLM.from_pretrained(MODEL).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    mark = tokenizer.pad_token = tokenizer.eos_token

    @torch.inference_mode()
    def score_list(result):
        texts = recase([hypothesis.text for hypothesis in result.nbest], "mixed")
        batch = tokenizer([mark + text + mark for text in texts], padding=True, return_tensors="pt")
        tokens, real = batch.input_ids, batch.attention_mask
        logits = network(tokens[:, :-1], attention_mask=real[:, :-1], use_cache=False).logits
        return (logits.log_softmax(-1).gather(2, tokens[:, 1:, None])[..., 0] * real[:, 1:]).sum(1).tolist()

    return lambda results: list(map(score_list, results))


def compare(methods, results):
    scores = {name: [] for name in methods}
    seconds = {name: np.zeros(2) for name in methods}
    for start in range(0, len(results), TURN):
        for name, score in methods.items():
            before = np.array([time.perf_counter(), time.process_time()])
            scores[name] += score(results[start : start + TURN])
            seconds[name] += [time.perf_counter(), time.process_time()] - before
    return scores, seconds


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--lists", type=int, help="time only the first N eval lists")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--no-fit", action="store_true", help="skip fitting, and use the default weight")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    rescorer, weights = Rescorer(MODEL, device="cpu"), Weights()
    if not options.no_fit:
        results, references = first_pass("tune")
        weights = fit_weights(results, rescorer.score(results), references).weights

    results, references = (part[: options.lists] for part in first_pass("eval"))
    scores, seconds = compare({"padded batch per list": padded_scorer(), "beamcli": rescorer.score}, results)

    def wer(lists):
        return f"{100 * jiwer.wer(references, [result.text for result in lists]):.2f}"

    print(f"{len(results)} lists, {MODEL}, {options.threads} threads, {weights}\n")
    print("| Scoring | WER | wall s | CPU s | speed-up |\n|---|---|---|---|---|")
    print(f"| first pass alone | {wer(results)} | | | |")
    for name, (wall, cpu) in seconds.items():
        speed_up = seconds["padded batch per list"][1] / cpu
        reranked = rerank(results, scores[name], weights)
        print(f"| {name} | {wer(reranked)} | {wall:.1f} | {cpu:.1f} | {speed_up:.2f} |")
    theirs, ours = (np.concatenate(lists) for lists in scores.values())
    print(f"\nThe largest difference between the two scores of a text is {np.abs(theirs - ours).max():.1e}.")


if __name__ == "__main__":
    main()
