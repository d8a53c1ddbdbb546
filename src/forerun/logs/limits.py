"""How much forerun reads. Each limit is checked before the work that it bounds."""

MAX_BYTES = 8 * 10**9  # all of a study's files together
MAX_WORKBOOK_BYTES = 10**9  # unpacked: a workbook is read into memory whole
MAX_FILES = 5_000
MAX_HEAD_BYTES = 4 * 10**6  # the titles, the header and the first rows
MAX_COLUMNS = 20_000
MAX_ROWS = 100_000_000  # in one file
MAX_SIGNALS = 1_000
MAX_YEARS = 30
MAX_STEPS = 5_000_000
MAX_VALUES = 200_000_000  # steps times signals
