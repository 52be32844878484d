"""Takes the time of day out of timestamps, so that Python need only read each distinct day."""

from pydoop_jobs.formats.lazy import arrays, np, pa, pc

# The commonest ways to write a timestamp, in RE2. Python reads any other cell whole.
TIMESTAMP = (
    r"^(?P<day>\d{1,4}[-/.](?:\d{1,2}|[A-Za-z]{3})[-/.]\d{1,4}[ T])"
    r"(?P<clock>\d{1,2}:[0-5]\d(?::[0-5]\d(?:\.\d{1,6})?)?)"
    r"(?P<suffix>Z| ?(?:[AP]M|[ap]m|UTC|[+-](?:0\d|1[0-4])(?::?[0-5]\d)?))?$"
)
CLOCK_WIDTH = len("12:00:00.000000")
HOUR = 3600 * 10**6  # In microseconds.
# How many microseconds each letter of such a clock stands for, after its hours.
WEIGHTS = [0, 0, 0, 600 * 10**6, 60 * 10**6, 0, 10**7, 10**6, 0, 10**5, 10**4, 1000, 100, 10, 1]


def at_twelve(cells: "pa.Array") -> tuple["pa.Array", "pa.Array | None"]:
    """Return the cells with each clock set to 12:00, and the durations that undo that.

    `01/02/2020 3:30 PM` becomes `01/02/2020 12:00 PM`, and three and a half hours. A cell in
    another form stays as it is. The durations are None if all the cells do.
    """
    found = pc.extract_regex(cells, TIMESTAMP)
    if found.null_count == len(found):
        return cells, None
    day, clock, suffix = (found.field(name) for name in ("day", "clock", "suffix"))
    digits = _digits(clock)
    hour = 10 * digits[:, 0] + digits[:, 1]
    has_half = arrays.truths(pc.ends_with(pc.ascii_upper(suffix), "M"))
    is_valid = arrays.truths(found.is_valid()) & np.where(
        has_half, (hour > 0) & (hour < 13), hour < 24
    )
    shifts = np.where(has_half, hour % 12, hour - 12) * HOUR + digits @ np.array(WEIGHTS)
    twelve = arrays.from_values(["12:00"], pa.string())[0]
    moved = pc.binary_join_element_wise(day, suffix, twelve)
    is_moved = arrays.to_arrow(is_valid.view(np.int8)).cast(pa.bool_())
    durations = arrays.to_arrow(shifts * is_valid).cast(pa.duration("us"))
    return pc.if_else(is_moved, moved, cells), durations


def _digits(clocks: "pa.Array") -> "np.ndarray":
    """Return a row of digits for each clock, in the places that `12:00:00.000000` has them."""
    has_short_hour = pc.match_substring_regex(clocks, r"^\d:")
    padded = pc.if_else(has_short_hour, pc.binary_replace_slice(clocks, 0, 0, "0"), clocks)
    letters = arrays.joined(pc.ascii_rpad(padded, CLOCK_WIDTH, "0"))
    return np.frombuffer(letters, np.uint8).reshape(-1, CLOCK_WIDTH).astype(np.int64) - ord("0")
