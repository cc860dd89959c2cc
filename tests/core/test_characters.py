import pytest

from beamcli.core.characters import Alphabet, case_of, decompose, fold, is_turkic

ENGLISH = "abcdefghijklmnopqrstuvwxyz' "
TURKISH = ENGLISH + "çöüğış"
MANY_LANGUAGES = TURKISH + "".join(map(chr, [*range(0xE0, 0xF7), *range(0x3B1, 0x3CA), *range(0x430, 0x460)]))


@pytest.mark.parametrize(
    ("letters", "text", "written"),
    [
        (TURKISH, "İkinci IĞDIR", "ikinci ığdır"),
        (TURKISH, decompose("İkinci"), "ikinci"),
        ("ABCDEFGHIİJKNĞR ", "ikinci ığdır", "İKİNCİ IĞDIR"),
        (MANY_LANGUAGES, "Italy İzmir", "italy izmir"),
        (ENGLISH, "Iğdır, İzmir", "igdir izmir"),
        (ENGLISH.upper(), "José’s Straße—Łódź", "JOSE'S STRASSE LODZ"),
        (ENGLISH.upper() + "ß", "Maßen", "MAßEN"),
        (ENGLISH.upper() + "ẞ", "Maßen", "MAẞEN"),
        (ENGLISH + "é", "José Martín", "josé martin"),
        (ENGLISH + "\u0301", "José Martín", "josé martín"),
        (ENGLISH + "â\u0323", "Vậy", "vậy"),
        (ENGLISH, "4 Москва co\xadoperate", "4 москва cooperate"),
        ("οδσς", "ΟΔΟΣ", "οδος"),
    ],
)
def test_text_is_written_as_the_model_would(letters, text, written):
    alphabet = Alphabet("\0".join(letters))
    assert alphabet.write(text) == written
    assert alphabet.spell(text) == alphabet.fold(written)


def test_folding_joins_cases_but_not_words():
    assert fold("MAẞEN") == fold("Maßen") != fold("Massen")
    assert fold("ΟΔΟΣ") == fold("οδος")
    assert fold("Irak", turkic=True) == "ırak" != fold("İrak", turkic=True)
    assert is_turkic("Iğdır uzak") and not is_turkic("I flew to Iğdır" + " and back again" * 10)
    assert case_of(["STRAßE", "MAßEN"]) == "upper"


def test_what_is_lost_or_missing_is_told():
    alphabet = Alphabet(ENGLISH + "é")
    assert [alphabet.loses_letters(text) for text in ("JOSÉ", "o’neil", "Martín")] == [False, False, True]
    assert alphabet.missing_from(alphabet.spell("Martín-4 ж")) == {"4", "ж"}
