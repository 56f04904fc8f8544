"""The JSON, XML and MARC of bibliographic services and library systems."""

from papertag.formats.reader import Reader

READERS = [
    Reader("PubMed XML", "services.pubmed_xml", r"(?s)(?=<).*?<Pubmed(Book)?Article(Set)?[\s/>]"),
]
