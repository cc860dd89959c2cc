"""Tiny random models, saved as a user's own would be."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models

LABELS = ["▁a", "b", "▁ab", "<blank>"]
ENCODER = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
ENCODER |= {"subsampling_conv_channels": 4, "initializer_range": 0.3}


def save_parakeet(folder, kind):
    """`kind` is ctc, rnnt or tdt."""
    torch.manual_seed(4)
    options = {"vocab_size": 4, "pad_token_id": 3, "encoder_config": ENCODER, "initializer_range": 0.5}
    if kind != "ctc":
        options |= {"blank_token_id": 3, "decoder_hidden_size": 8, "max_symbols_per_step": 2}
    if kind == "tdt":
        options["durations"] = [0, 1, 2]
    config = transformers.AutoConfig.for_model(f"parakeet_{kind}", **options)
    network = getattr(transformers, f"AutoModelFor{kind.upper()}").from_config(config).eval()
    network.generation_config.update(
        decoder_start_token_id=3, suppress_tokens=[4, 5, 6] if kind == "tdt" else None
    )
    words = Tokenizer(models.BPE({label: token for token, label in enumerate(LABELS)}, []))
    words.decoder = decoders.Metaspace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<blank>")
    for part in network, tokenizer, transformers.ParakeetFeatureExtractor():
        part.save_pretrained(folder)


def save_gpt2(folder):
    torch.manual_seed(0)
    letters = ["<s>", *"abcdefgh "]
    config = transformers.GPT2Config(
        vocab_size=len(letters), n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0
    )
    config.initializer_range = 0.5
    words = Tokenizer(models.BPE({letter: token for token, letter in enumerate(letters)}, []))
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, bos_token="<s>", eos_token="<s>"
    ).save_pretrained(folder)
