import pytest

from papertag.core import identity


@pytest.mark.parametrize(
    ("key", "spellings"),
    [
        ("smith j", ["Smith, John A.", "John A. Smith", "Smith JA", "Smith J.A.", "J. Smith"]),
        (
            "smith j",
            ["SMITH, J", "Smith, Jr., John", "John Smith Jr.", "Smith J Jr", "Smith J.-P."],
        ),
        ("berg j", ["Jan van der Berg", "van der Berg, J.", "Berg, Jan van der", "van der Berg J"]),
        ("mullerlyer e", ["Émile Müller-Lyer", "Muller-Lyer E", "E. MÜLLER-LYER"]),
        ("li x", ["Li XW", "X. LI", "Xiaowei Li"]),
        ("王伟", ["王伟"]),
    ],
)
def test_spellings_of_an_author_share_a_key(key, spellings):
    assert [identity.written_author(name).id for name in spellings] == [key] * len(spellings)


def test_an_orcid_or_issn_comes_before_the_name():
    assert identity.author("Li", "X", "https://orcid.org/0000-0001-0000-000x").id.endswith("-000X")
    assert identity.venue("Soil", [None, "n/a", "1234567x (Print)", "1111-2222"]).id == "1234-567X"
    assert identity.venue("The Soil &amp; Water", ["978-3-1234-5678-0"]).id == "soil water"


def test_nothing_gives_no_key():
    assert identity.written_author(" , ") is identity.written_author(None) is None
    assert identity.venue("") is identity.doi("none") is None


@pytest.mark.parametrize("written", ["10.1/A(b)", "doi:10.1/a(B).", "https://doi.org/10.1%2Fa(b)"])
def test_dois(written):
    assert identity.doi(written) == "10.1/a(b)"
