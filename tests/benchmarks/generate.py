"""Autoregressive search against transformers' `generate` and CTranslate2, all in float32 on the CPU.

    python -m tests.benchmarks.generate [t5] [gpt2] [whisper] [hotwords] [--threads N] [--repeats N]

Times run from text or samples in memory to text, with the models loaded.
"""

import argparse
import re
import tempfile
import time

import jiwer
import torch
import transformers

from beamcli.formats.audio import read_audio
from beamcli.formats.transcripts.files import read_transcripts
from beamcli.jobs.audio_files import list_audio
from beamcli.sequence.generator import Generator
from tests.benchmarks.harness import DATA
from tests.sequence.reference import GPT2, PROMPTS, SENTENCES, T5, WHISPER, Reference

WIDTH = 5


def timed(run, repeats):
    """The output, and the least wall and CPU seconds."""
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        output = run()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return output, min(walls), min(cpus)


def plain_words(text):
    return " ".join(re.sub(r"[^\w' ]", " ", text.upper()).split())


def error_rate(references, texts):
    return f"{100 * jiwer.wer(references, list(map(plain_words, texts))):.2f}"


def ctranslate2_search(reference, folder):
    """A function from inputs, length penalty and maximum length to texts, or None."""
    try:
        import ctranslate2
    except ImportError:
        return None
    tokenizer, name = reference.tokenizer, reference.name
    ctranslate2.converters.TransformersConverter(name).convert(folder, force=True)
    engine = {T5: ctranslate2.Translator, GPT2: ctranslate2.Generator, WHISPER: ctranslate2.models.Whisper}[
        name
    ]
    engine = engine(folder, compute_type="float32", intra_threads=torch.get_num_threads())

    def run(inputs, penalty, length):
        options = {"beam_size": WIDTH, "length_penalty": penalty}
        if name == WHISPER:
            features = ctranslate2.StorageView.from_array(reference.encode(inputs).input_features.numpy())
            found = engine.generate(features, [reference.start] * len(inputs), **options)
            return tokenizer.decode([each.sequences_ids[0] for each in found], skip_special_tokens=True)
        tokens = [tokenizer.convert_ids_to_tokens(tokenizer.encode(text)) for text in inputs]
        if name == T5:
            found = engine.translate_batch(tokens, max_decoding_length=length, **options)
            return [tokenizer.convert_tokens_to_string(each.hypotheses[0]) for each in found]
        found = engine.generate_batch(tokens, max_length=length, include_prompt_in_result=False, **options)
        return tokenizer.decode([each.sequences_ids[0] for each in found], skip_special_tokens=True)

    return run


def compare(name, inputs, max_length, arguments, references=None):
    reference = Reference(name)
    loaded = Generator(name, device="cpu", max_length=max_length, language="en" if name == WHISPER else None)
    print(f"\n## {name}: {len(inputs)} inputs, width {WIDTH}, at most {max_length} tokens\n")
    with tempfile.TemporaryDirectory() as folder:
        converted = None if arguments.no_ctranslate2 else ctranslate2_search(reference, folder)
    for penalty in arguments.penalties:
        generator = loaded.replace(beam_width=WIDTH, length_penalty=penalty)
        search = {"num_beams": WIDTH, "length_penalty": penalty, "max_new_tokens": max_length}
        compare_at(generator, reference, converted, inputs, search, arguments.repeats, references)


def compare_at(generator, reference, converted, inputs, search, repeats, references):
    penalty = search["length_penalty"]

    def peer(size, early_stopping="never"):
        batches = [inputs[first : first + size] for first in range(0, len(inputs), size)]
        return [
            row
            for batch in batches
            for row in reference.generate(batch, early_stopping=early_stopping, **search)
        ]

    generator.generate(inputs[0])
    reference.generate(inputs[:1], **search)
    results, wall, cpu = timed(lambda: generator.generate_batch(inputs), repeats)
    ours = [result.nbest[0] for result in results]
    exact = [reference.score(given, best.tokens) for given, best in zip(inputs, ours, strict=True)]
    gap = max(abs(best.acoustic - score) for best, score in zip(ours, exact, strict=True))

    print(f"Length penalty {penalty:g}. Largest gap to an uncached forward pass: {gap:.1e}\n")
    print("| Search | Wall s | CPU s | Wall / ours | CPU / ours | Same text | Ours same or higher | WER % |")
    print("|---|---|---|---|---|---|---|---|")

    def row(label, texts, its_wall, its_cpu, no_worse=""):
        same = sum(text.strip() == best.text for text, best in zip(texts, ours, strict=True))
        rate = error_rate(references, texts) if references else ""
        ratios = f"{its_wall / wall:.2f} | {its_cpu / cpu:.2f}"
        print(
            f"| {label} | {its_wall:.2f} | {its_cpu:.2f} | {ratios} | {same} | {no_worse} | {rate} |",
            flush=True,
        )

    row("beamcli", [best.text for best in ours], wall, cpu)
    peers = {"`generate`, batches of 16": (16,), "`generate`, one by one": (1,)}
    if penalty > 0:  # otherwise its default rule is exact too
        peers["`generate`, batches of 16, its inexact default stopping"] = (16, False)
    for label, how in peers.items():
        rows, *times = timed(lambda how=how: peer(*how), repeats)
        no_worse = sum(
            tokens == best.tokens
            or reference.score(given, tokens) / len(tokens) ** penalty <= score / len(best.tokens) ** penalty
            for given, tokens, best, score in zip(inputs, rows, ours, exact, strict=True)
        )
        row(label, reference.tokenizer.decode(rows, skip_special_tokens=True), *times, no_worse)
    if converted:
        converted(inputs[:1], penalty, search["max_new_tokens"])
        row("CTranslate2", *timed(lambda: converted(inputs, penalty, search["max_new_tokens"]), repeats))
    print()


def hotwords(recordings, references):
    """The list is the evaluation set's own: its rare words, among ten times as many that are never said."""
    path = DATA / "wav2vec2" / "eval.hotwords.txt"
    listed = set(path.read_text().split())
    plain = Generator(WHISPER, device="cpu", language="en")
    print(f"\n## {WHISPER} with the {len(listed):,} words of {path.name}\n")
    print("| Hotwords | WER % | Listed words found | Wrongly written | CPU s |\n|---|---|---|---|---|")
    outputs = []
    spoken = sorted(listed.intersection(" ".join(references).split()))
    lists = {"none": None, f"only the {len(spoken)} that are said": spoken, f"all {len(listed):,}": path}
    for label, words in lists.items():
        generator = plain.replace(hotwords=words)
        results, _, cpu = timed(lambda generator=generator: generator.generate_batch(recordings), 1)
        outputs.append([result.text for result in results])
        counts = [
            (said.split().count(word), plain_words(text).split().count(word))
            for said, text in zip(references, outputs[-1], strict=True)
            for word in listed
        ]
        found, (said, written) = sum(map(min, counts)), map(sum, zip(*counts, strict=True))
        rate = error_rate(references, outputs[-1])
        print(f"| {label} | {rate} | {found} of {said} | {written - found} | {cpu:.1f} |")
    for said, before, after in zip(references, outputs[0], outputs[-1], strict=True):
        if plain_words(before) != plain_words(after):
            print(f"\n- said: {said}\n- without: {before}\n- with: {after}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["t5", "gpt2", "whisper", "hotwords"])
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--penalties", type=float, nargs="+", default=[0.0])
    parser.add_argument("--no-ctranslate2", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print(f"# Autoregressive search on {arguments.threads} threads")

    if "t5" in arguments.parts:
        compare(T5, SENTENCES, 256, arguments)
    if "gpt2" in arguments.parts:
        compare(GPT2, PROMPTS, 32, arguments)
    if {"whisper", "hotwords"} & set(arguments.parts):
        said = read_transcripts(DATA / "librispeech" / "dev-other.refs.txt")
        files = list_audio(DATA / "librispeech/audio")
        recordings = [read_audio(path, 16_000) for path in files.values()]
        references = [said[name] for name in files]
        if "whisper" in arguments.parts:
            compare(WHISPER, recordings, 444, arguments, references)
        if "hotwords" in arguments.parts:
            hotwords(recordings, references)


if __name__ == "__main__":
    main()
