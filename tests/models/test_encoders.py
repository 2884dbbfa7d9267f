import numpy as np
import pytest

from evalcore.core.errors import InputError
from evalcore.models import encoders
from evalcore.models.cache import KEYS_PER_QUERY, Cache
from evalcore.models.encoders import EXACT, FAST, embed, load_encoder

pytestmark = pytest.mark.model

TEXTS = ["Where has my parcel got to? " * 200, "", "Where is my parcel?", "I forgot my password"]


def test_the_fast_encoder_is_close_to_the_exact_one(tmp_path):
    fast, exact = embed(TEXTS, FAST, tmp_path), embed(TEXTS, EXACT, tmp_path)
    assert np.linalg.norm(fast, axis=1) == pytest.approx(1, abs=1e-5)
    assert np.einsum("ij,ij->i", fast, exact).min() > 0.95
    assert not np.array_equal(fast, exact)


def test_vectors_come_back_in_the_order_of_the_texts(tmp_path):
    alone = np.concatenate([load_encoder(EXACT).encode([text]) for text in TEXTS])
    assert np.allclose(embed(TEXTS * 2, EXACT, tmp_path), np.tile(alone, (2, 1)), atol=1e-5)


def test_a_text_is_encoded_only_once(tmp_path, monkeypatch):
    first, real, asked = embed(TEXTS[2:], FAST, tmp_path), encoders.MiniLM.encode, []

    def encode(self, texts):
        asked.extend(texts)
        return real(self, texts)

    monkeypatch.setattr(encoders.MiniLM, "encode", encode)
    assert np.array_equal(embed(["new", "new", *TEXTS[2:]], FAST, tmp_path)[2:], first)
    assert asked == ["new"]


def test_the_cache_keeps_more_entries_than_fit_one_query(tmp_path):
    entries = {str(number): b"%d" % number for number in range(2 * KEYS_PER_QUERY + 1)}
    with Cache(tmp_path / "cache.sqlite") as cache:
        cache.put(entries)
    with Cache(tmp_path / "cache.sqlite") as cache:
        assert cache.get_many([*entries, "other"]) == entries
        cache.forget("7")
        assert cache.missing([*entries, "other"]) == {"7", "other"}


def test_a_damaged_cache_names_the_remedy(tmp_path):
    (tmp_path / "vectors.sqlite").write_text("not a database" * 100)
    with pytest.raises(InputError, match="Delete it"):
        embed(["hello"], FAST, tmp_path)
