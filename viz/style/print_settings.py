"""How matplotlib writes a file, for diagrams and plots alike."""

POINTS_PER_INCH = 72
DOTS_PER_INCH = 200
SETTINGS = {
    "pdf.fonttype": 42,  # TrueType, which can be searched and which publishers ask for
    "pdf.use14corefonts": False,
    "savefig.bbox": None,
    "text.hinting": "no_hinting",  # hinting would change the widths that were measured
}
# A date would make two files of the same picture differ.
UNDATED: dict[str, dict[str, None]] = {
    "png": {},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}
