import pytest
import xlsxwriter


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a temporary file, and give its path."""

    def save(text, name="table.csv"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(text if type(text) is bytes else text.encode())
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    """Write sheets of rows to a temporary workbook, and give its path."""

    def save(sheets, name="book.xlsx"):
        with xlsxwriter.Workbook(tmp_path / name) as book:
            for sheet_name, rows in sheets.items():
                sheet = book.add_worksheet(sheet_name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
                    for column, cell in enumerate(row):
                        if cell in ("#REF!", "#N/A", "#DIV/0!"):
                            sheet.write_formula(number, column, "=NA()", None, cell)
        return tmp_path / name

    return save
