"""Tables of papers and of tags: CSV, TSV, Excel and Parquet."""

from papertag.formats.reader import Reader
from papertag.formats.sheets import signatures

READERS = [
    Reader("Parquet", "sheets.papers", signatures.is_parquet),
    Reader("Excel and ODS", "sheets.papers", signatures.is_workbook),
    Reader("CSV and TSV (--column maps their headings)", "sheets.papers", signatures.has_papers),
]
TAG_READERS = [
    Reader("Parquet", "sheets.tags", signatures.is_parquet),
    Reader("Excel and ODS", "sheets.tags", signatures.is_workbook),
    Reader("CSV and TSV with the columns paper_id and tag_id", "sheets.tags", signatures.has_tags),
]
TAG_WRITERS = {
    ".csv": "sheets.tags_csv",
    ".tsv": "sheets.tags_tsv",
    ".xlsx": "sheets.excel",
    ".parquet": "sheets.parquet",
}
