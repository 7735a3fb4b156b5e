import numpy as np
import polars as pl
import pytest

from growboost.train.features.text.vocabulary import count_terms, fit_vocabulary, spell_term


def fit(texts, kind="text", holders=None, most_terms=1000):
    return fit_vocabulary(pl.Series(texts), kind, np.arange(len(texts)) if holders is None else holders, most_terms)


def terms_of(vocabulary, text=None):
    terms = range(len(vocabulary)) if text is None else count_terms(vocabulary, pl.Series([text])).indices
    return {spell_term(vocabulary, term) for term in terms}


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Très bien!", {"très", "bien", "!", "très bien", "bien!"}),
        ("«ПЛОХО»—да", {"плохо", "да", "плохо да"}),
        ("很好。ok", {"很", "好", "ok", "很好", "好ok"}),
        ("ดี", {"ด", "ี", "ดี"}),
        ("बहुत अच्छा।", {"बहुत", "अच्छा", "बहुत अच्छा"}),
        ("جيد، جدا", {"جيد", "جدا", "جيد جدا"}),
    ],
)
def test_words_and_pairs_of_each_script(text, terms):
    vocabulary = fit([text] * 5)
    assert terms_of(vocabulary) == terms_of(vocabulary, text) == terms


def test_cases_and_accents_spell_one_word():
    vocabulary = fit(["café", "Café", "CAFÉ", "café", "cafe\u0301", *["iPhone"] * 5])
    assert terms_of(vocabulary) == {"café", "iphone"}
    assert all(terms_of(vocabulary, text) == {"café"} for text in ("CAFÉ", "Cafe\u0301"))
    assert all(terms_of(vocabulary, text) == {"iphone"} for text in ("iPhone", "IPHONE"))


def test_a_term_needs_five_holders_however_often_they_use_it():
    texts = ["rare rare rare one two"] * 4 + ["two one"]
    assert terms_of(fit(texts)) == {"one", "two"}
    assert fit(texts, holders=np.array([0, 0, 1, 2, 3])) is None


@pytest.mark.parametrize(
    "contact",
    ["jo.doe@firm.example", "https://firm.example/a?b=c", "www.firm.de", "firm.com", "+44 20 7946 0958", "555-0100"],
)
def test_no_part_of_a_contact_is_a_term(contact):
    assert terms_of(fit([f"call {contact}"] * 9)) == {"call"}
    assert terms_of(fit([f"call\n{contact}"] * 9, "list")) == {"call"}


def test_items_are_whole_and_have_no_pairs():
    assert terms_of(fit(["On sale \n c++"] * 5, "list")) == {"on sale", "c++"}


def test_the_commonest_terms_fill_the_room():
    assert terms_of(fit(["a b c d"] * 5 + ["d c"] * 6, most_terms=3)) == {"c", "d", "d c"}
