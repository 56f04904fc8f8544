import pytest

from papertag.data.corpus import Paper
from papertag.data.identifiers import Entity
from papertag.errors import InputError

ARXIV = """<feed xmlns="http://www.w3.org/2005/Atom" xmlns:x="http://arxiv.org/schemas/atom">
<id>http://arxiv.org/api/abc</id><entry><id>http://arxiv.org/abs/solv-int/9801001v12</id>
<published>1998-01-01T00:00:00Z</published><updated>2001-01-01T00:00:00Z</updated>
<title>Square
  roots</title><summary> We dig. </summary><author><name>Ana Berg</name></author>
<x:doi>10.1/OWN</x:doi><x:primary_category term="cs.LG"/>
<category term="math-ph"/><category term="cs.LG"/><category term="I.2.6"/></entry></feed>"""


def test_the_fields_of_an_entry(read_content):
    assert read_content(ARXIV) == [
        Paper(
            "solv-int/9801001",
            "Square roots",
            "We dig.",
            doi="10.1/own",
            year=1998,
            authors=[Entity("berg a", "Ana Berg")],
            labels=["cs.LG", "math-ph"],
            extra={"url": "http://arxiv.org/abs/solv-int/9801001v12", "subjects": ["I.2.6"]},
        )
    ]
    with pytest.raises(InputError, match="arXiv answered with an error: We dig"):
        read_content(ARXIV.replace("abs/solv-int", "api/errors#id"))


def test_each_class_in_a_list_is_a_subject(read_content):
    terms = ["cs.LG", "14J60 (Primary) 14F05, 68Txx (Secondary)", "I.2.6; H.3", "none, really"]
    categories = "".join(f'<category term="{term}"/>' for term in terms)
    [paper] = read_content(
        '<feed xmlns="http://www.w3.org/2005/Atom"><id>http://arxiv.org/api/x</id><entry>'
        f"<id>http://arxiv.org/abs/2101.00001v2</id><title>Moss</title>{categories}</entry></feed>",
        labels="subjects",
    )
    assert paper.labels == ["14J60", "14F05", "68Txx", "I.2.6", "H.3", "none, really"]
