"""Each job as a plain computation. Nothing here imports the product."""

import csv
import io
import re
import unicodedata
from collections import Counter, defaultdict
from datetime import date, timedelta


def lines_of(raw):
    try:
        text = raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252")
    lines = re.split("\r\n|\r|\n", text)
    return lines[:-1] if lines[-1] == "" else lines


def keyed(files):
    """(ID, line, text) for files that are named as Project Gutenberg names them."""
    books = sorted((int(re.search(r"\d+", file.name)[0]), file) for file in files)
    return [
        (book, number, text)
        for book, file in books
        for number, text in enumerate(lines_of(file.read_bytes()), 1)
    ]


def words(text):
    found = []
    for spaced in text.split():
        for piece in re.split("--|—", spaced):
            word = unicodedata.normalize("NFC", piece.lower()).replace("’", "'")
            kept = [at for at, c in enumerate(word) if unicodedata.category(c)[0] in "LNM"]
            if kept:
                found.append(word[kept[0] : kept[-1] + 1])
    return found


def table(pairs):
    return "".join(f"{key}\t{value}\n" for key, value in pairs)


def index(lines):
    places = defaultdict(set)
    for book, number, text in lines:
        for word in words(text):
            places[word].add((str(book), number))

    def order(place):
        book, number = place
        return (not book.isdigit(), int(book) if book.isdigit() else 0, book, number)

    return table(
        (word, ", ".join(f"{book}:{number}" for book, number in sorted(places[word], key=order)))
        for word in sorted(places)
    )


def wordcount(lines):
    return table(sorted(Counter(token for *_, text in lines for token in text.split()).items()))


def wordcount_lower(lines):
    return table(sorted(Counter(word for *_, text in lines for word in words(text)).items()))


def frequency(lines):
    counts = Counter(word for *_, text in lines for word in words(text))
    return table(sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])))


def identity(lines):
    return table((f"{book}:{number}", text) for book, number, text in lines)


BOOK_JOBS = {
    "index": index,
    "wordcount": wordcount,
    "wordcount-lower": wordcount_lower,
    "frequency": frequency,
    "identity": identity,
}


def hostcount(text):
    senders = Counter()
    for fields in map(str.split, text.splitlines()):
        if fields[0] == "ADU:":
            senders[fields[2 if ">" in fields[3] else 4].rsplit(".", 1)[0]] += 1
    return table(sorted(senders.items(), key=lambda pair: list(map(int, pair[0].split(".")))))


def covid_spikes(text):
    regions = defaultdict(Counter)
    for row in csv.DictReader(io.StringIO(text)):
        if row["location.name"].strip() and row["events.confirmed.date"]:
            day = date.fromisoformat(row["events.confirmed.date"][:10])
            regions[row["location.name"].replace(" ", "")][day] += 1
    lines = []
    for region, cases in sorted(regions.items()):
        ratios = []
        for offset in range((max(cases) - min(cases)).days + 1):
            day = min(cases) + timedelta(offset)
            fortnight = [cases[day - timedelta(back)] for back in range(14)]
            if sum(fortnight[7:]):
                ratios.append((-sum(fortnight[:7]) / sum(fortnight[7:]), day))
        if ratios and min(ratios)[0] < -1:
            lines.append(f"{region} {min(ratios)[1]} {-min(ratios)[0]}\n")
    return "".join(lines)


def donotcall_answers(text, reporters=None, top=3):
    reporters = reporters or {"2166849356", "4049345110", "5893715037", "9457920329"}
    calls = [line.split(";") for line in text.splitlines()]
    violations = Counter(call[1] for call in calls if call[3] in reporters)
    spam = [call for call in calls if call[1] in violations]
    numbers = Counter(company for company, _ in {(call[1], call[2]) for call in spam})
    companies = sorted(violations, key=lambda name: (name.casefold(), name))

    def tops(items, spell):
        ranked = sorted(Counter(items).items(), key=lambda pair: (-pair[1], pair[0]))
        return table((spell(item), count) for item, count in ranked[:top])

    def phone(digits):
        return f"({digits[:3]}) {digits[3:6]}-{digits[6:]}"

    hours = [f"{hour} {half}" for half in ("a.m.", "p.m.") for hour in (12, *range(1, 12))]
    return [
        table((name, violations[name]) for name in companies),
        table((name, numbers[name]) for name in companies),
        tops((call[3] for call in spam), phone),
        tops((call[2] for call in spam), phone),
        tops((int(call[0][11:13]) for call in spam), hours.__getitem__),
    ]


def donotcall(text, **options):
    headings = [
        "1. Violations by each guilty company",
        "2. Distinct calling numbers of each guilty company",
        "3. Top recipients of spam",
        "4. Top callers of spam",
        "5. Top hours for spam",
    ]
    answers = zip(headings, donotcall_answers(text, **options), strict=True)
    return "\n".join(f"{heading}\n{answer}" for heading, answer in answers)


RECORD_JOBS = {"hostcount": hostcount, "covid-spikes": covid_spikes, "donotcall": donotcall}
