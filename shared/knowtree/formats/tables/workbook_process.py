"""The program that opens a workbook, with a cap on its memory.

The workbook library allocates the whole rectangle around a sheet's cells, and aborts its process
if it cannot. So it gets a process of its own.

The argument is the cap in bytes, and standard input is the workbook. Standard output gets a zip
with an Arrow file for each sheet, in order, whose comment is the sheet's name.
"""

import io
import sys
import zipfile

UNREADABLE = 3
"""The exit status for a file that is no workbook."""


def _cap_memory(most: int) -> None:
    if sys.platform == "win32":
        return
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    present, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if present == resource.RLIM_INFINITY or most < present:
        resource.setrlimit(resource.RLIMIT_DATA, (most, hard))


def main() -> None:
    import fastexcel

    _cap_memory(int(sys.argv[1]))
    result = io.BytesIO()
    try:
        book = fastexcel.read_excel(sys.stdin.buffer.read())
        with zipfile.ZipFile(result, "w") as archive:
            for number, name in enumerate(book.sheet_names):
                sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
                member = zipfile.ZipInfo(str(number))
                member.comment = name.encode()
                with archive.open(member, "w", force_zip64=True) as file:
                    sheet.to_polars().write_ipc_stream(file, compression="lz4")
    except fastexcel.FastExcelError:
        sys.exit(UNREADABLE)
    sys.stdout.buffer.write(result.getbuffer())


if __name__ == "__main__":
    main()
