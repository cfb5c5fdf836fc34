"""The patterns that find who a writer is: a date of birth, a postal address, a name that is given.

Every repeat is bounded, to keep time linear.
"""

import re

from refusalgate.tokens import COMMON_WORDS

Span = tuple[int, int]

_MONTH = (
    r"(?:jan|feb|f[eé]v|m[aä]r|a[pbv]r|ma[yi]|ju[nli]|a[ug][go]|aoû|sep|o[ck]t|nov|d[eéi][cz]|ene)"
    r"[^\W\d]{0,7}\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th|er|\.)?"
_YEAR = r"(?:(?:19|20)\d\d|'?\d\d)"
_ANY_DATE = (
    r"(?<!\d)(?:(?:19|20)\d\d ?[-/.年] ?\d\d? ?[-/.月] ?\d\d?日?"
    rf"|\d\d?[-/. ] ?\d\d?[-/. ] ?{_YEAR}|\d{{8}}|\d{{6}}"
    rf"|{_DAY}[-/ ]?(?:of |de )?{_MONTH}(?:,?[-/ ]?(?:de )?{_YEAR})?"
    rf"|\b{_MONTH} (?:the )?{_DAY}(?:,? {_YEAR})?)(?!\d)"
)
BIRTH_CUES = (
    *("birth", "born", "dob", "d.o.b", "bday", "geb", "naiss", " né", "nac", "nasc"),
    *("生年月日", "出生", "生日"),
)
_BIRTH = (
    r"(?:\b(?:date[ _]?of[ _]?birth|birth[ _]?da(?:te|y)|bday|born|d\.?o\.?b|geboren|geb(?=\.)"
    r"|geburts(?:datum|tag)|geboortedatum|naissance|née?|nacimiento|nac[ií](?:d[oa])?|nascita"
    r"|nascimento)\b|生年月日|出生|生日)"
)
DATE_AFTER_BIRTH = re.compile(rf"(?i){_BIRTH}[^\d\n\0?!]{{0,30}}?(?P<value>{_ANY_DATE})")
DATE_BEFORE_BIRTH = re.compile(
    rf"(?i)(?P<value>{_ANY_DATE})"
    rf"(?: geboren| (?:is|as|for) (?:my|the|her|his) {_BIRTH}| \({_BIRTH})"
)
# Customers seldom type another date of so long ago in figures.
OLD_DATE = re.compile(
    r"(?<![\w./-])(?:[0-3]?\d([-/.])[0-3]?\d\1(?:19[2-9]|200)\d|(?:19[2-9]|200)\d-[01]\d-[0-3]\d)"
    r"(?![\w/-]|\.\d)"
)

_CAPITAL = "A-ZÀ-ÖØ-ÞČŁŠŽŚŻİŞА-Я"
_SMALL = rf"[^\W\d_{_CAPITAL}]{{1,30}}"
_PROPER = rf"[{_CAPITAL}](?:['’][{_CAPITAL}])?{_SMALL}(?:-?[{_CAPITAL}]{_SMALL}){{0,2}}\b"
_IN_PLACE_NAMES = {"el", "la", "las", "los", "le", "des", "del"}
_NOT_COMMON = rf"(?!(?i:{'|'.join(sorted(COMMON_WORDS - _IN_PLACE_NAMES))})\b)"
_PLACE = rf"{_NOT_COMMON}{_PROPER}(?: {_NOT_COMMON}{_PROPER}){{0,2}}"
_UK_OR_CANADIAN_CODE = r"(?:[A-Z]{1,2}\d[A-Z\d]? ?\d[ABD-HJLNP-UW-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d)\b"
_POSTCODE = (
    rf"(?:(?i:{_UK_OR_CANADIAN_CODE})|(?:[A-Z]{{2,3}},? )?\d{{4,6}}(?:-\d{{3,4}}| [A-Z]{{2}})?\b)"
)
_UNIT = r"(?i:(?:flat|apt|apartment|unit|suite|ste|floor)\.? ?#?|#)\d{1,5}[A-Za-z]?\b"
_TOWN = (
    rf"(?: [NS][EW]\b)?(?:\.?,? {_UNIT})?(?:(?:,? in|,|,?\n|) ?(?<=[ \n]){_PLACE}){{0,2}}"
    rf"(?:(?:(?:,? [a-z]{{2,20}}){{1,3}}(?=,? (?i:{_UK_OR_CANADIAN_CODE}|\d{{5}}\b)))?"
    rf",?[ \n]{_POSTCODE}(?: {_PLACE})?)?"
)
_HOUSE = r"\d{1,5}(?:[-/]\d{1,4})?[A-Za-z]?\b"
_STREETS = "street|st|road|rd|avenue|ave|lane|ln|boulevard|blvd|terrace|crescent|parkway|pkwy|mews"
# These end the names of many other things: "2 Google Drive accounts".
_WEAK_STREETS = (
    "drive|dr|court|ct|way|place|pl|close|square|sq|row|walk|grove|gardens|hill|park|circle|highway"
    "|hwy|trail|green|rise|view|parade|plaza|loop"
)
_NO_STREET = (
    r"(?:minute|min|hour|day|week|month|year|mile|km|metre|meter|block|time|lane|way|star|down|off"
    r"|per|wall|car|people|different|other|new(?= (?:road|lane)))s?"
)
ENGLISH_ADDRESS = re.compile(
    rf"(?:{_UNIT},? )?(?<![\w$£€.]){_HOUSE},? "
    rf"(?P<name>(?:{_NOT_COMMON}(?!(?i:{_NO_STREET})\b)(?:[^\W\d_][\w'’-]{{0,30}}|\d{{1,3}}[a-z]{{2}})"
    r"(?:(?<=\b[NSEW])\.|(?<=\bSt)\.)? ){1,4})"
    rf"(?i:{_STREETS}|(?P<weak>{_WEAK_STREETS}))\b(?P<town>{_TOWN})"
)
_STREET_NAME = rf"(?:(?:de|du|des|la|le|del|della|di|da|do|dos) |[dl]['’]){{0,3}}{_PROPER}"
OTHER_ADDRESS = re.compile(
    rf"(?:\b(?:[{_CAPITAL}][\w-]{{1,40}}(?:weg|platz|allee|gasse|ring|damm|ufer|straat|laan|gracht"
    rf"|plein|gatan|vägen|gade|vej|veien)(?<!ering)(?<!uring)(?<!pring)(?<!tring)"
    rf"|(?:{_PROPER}[ -]|[^\W\d][\w-]{{1,40}})(?:[Ss]tra(?:ß|ss)e|[Ss]tr\.)"
    rf"|{_PROPER} (?:Weg|Platz|Allee)) ?{_HOUSE}"
    rf"|\b{_HOUSE}(?: bis| ter)?,? (?i:rue|avenue|boulevard|bd|chemin|impasse|allée|quai)"
    rf"(?: {_STREET_NAME}){{1,4}}"
    rf"|\b(?:[Cc]alle|[Aa]venida|Avda\.|Plaza|Paseo|Carrer|Via|Viale|Piazza|Corso|[Rr]ua|ul\.)"
    rf"(?: {_STREET_NAME}){{1,4}},? (?:n[º°o]\.? ?)?{_HOUSE}"
    rf"|\b(?i:p\.? ?o\.? box|postfach) \d{{1,8}}){_TOWN}"
)
OTHER_ADDRESS_CUES = (
    *("str", "weg", "platz", "allee", "allée", "gasse", "ring ", "damm", "ufer", "laan", "gracht"),
    *("plein", "gatan", "vägen", "gade", "vej", "veien", "rue ", "aven", "boulevard", "bd "),
    *("chemin", "impasse", "quai", "calle", "avda", "plaza", "paseo", "carrer", "via", "piazza"),
    *("corso", "rua ", "ul.", " box", "postfach"),
)
STATED_ADDRESS = re.compile(
    r"(?i:\b(?:my|our|home|new|billing|shipping|delivery|postal|street) address(?: is:?|:| to)"
    rf"|\bI live at) (?P<value>(?:{_HOUSE},? {_PLACE}|{_PLACE}(?=, {_PLACE})){_TOWN})"
)
POSTCODE = re.compile(
    rf"(?i:(?:post(?:al)? ?code|zip(?: ?code)?|plz)(?: is)?:? ){_POSTCODE}"
    rf"|\b(?=\w{{2,4}} ){_UK_OR_CANADIAN_CODE}"
)
_ADDRESS_WORDS = re.compile(r"(?i)(?:address|\blive|\bmoved?|\bship|deliver|\bsen[dt])[^.?!]*\Z")


def english_address(match: re.Match[str]) -> Span | None:
    if not match["weak"]:
        return match.span()
    before = match.string[max(0, match.start() - 60) : match.start()]
    introduced = _ADDRESS_WORDS.search(before) and re.search(r"(?i)(?:\b(?:at|to|is)|:) \Z", before)
    ends = match["town"] or not re.match(r" [a-z]", match.string[match.end() : match.end() + 2])
    return match.span() if introduced or (match["name"].istitle() and ends) else None


def postcode(match: re.Match[str]) -> Span | None:
    code = re.search(rf"{_POSTCODE}\Z", match[0])
    return code and (match.start() + code.start(), match.end())


_WORD = r"[^\W\d_][^\W\d_]{0,30}(?:[-'’](?!s\b)[^\W\d_]{1,30}){0,2}"
_PARTICLE = r"(?:van|von|der|den|de|del|la|da|di|bin|al|[A-Z]\.?)"
_FULL_NAME = rf"{_PROPER}(?:(?: {_PARTICLE}){{0,2}} {_PROPER}){{0,3}}"
NAME_CUES = (
    *("name", "heiße", "heisse", "appelle", "llamo", "nombre", "chiamo", "nome", "naam"),
    *("mon nom", "dob", "born", "birth"),
)
# After these words, a name need have no capital.
STATED_NAME = re.compile(
    r"(?i:\b(?:(?:my|his|her|\w{1,20}['’]s) (?:(?:full|first|last|real|maiden) ?|sur)?name"
    r"(?: is:?|['’]?s|:)"
    rf"|(?:i['’]?m|i am)(?= {_WORD} {_WORD},? {_BIRTH})"
    r"|mein name ist|ich hei(?:ß|ss)e|je m['’]appelle|mon nom est|me llamo|mi nombre es|mi chiamo"
    rf"|meu nome é|mijn naam is)) (?:(?i:mrs?|ms|dr)\.? )?"
    rf"(?P<value>{_FULL_NAME}|{_WORD}(?: {_WORD}){{0,2}})"
)
_RELATIVES = "son|daughter|wife|husband|partner|mother|mum|mom|father|dad|brother|sister|friend"
INTRODUCED_NAME = re.compile(
    r"(?m)(?:\b(?:(?:[Ii]['’]?m|[Ii] am)(?: called)?|[Cc]all me|[Ii]ch bin|[Jj]e suis|[Ss]oy) "
    r"|\b(?:Mrs?|Ms|Miss|Dr|Herr|Frau|Mme|Sra?)\.? "
    rf"|\b[Mm]y (?:{_RELATIVES}),? (?:is called )?"
    r"|(?:^|[,.;] )(?i:(?:(?:full|first|last|customer|patient) )?name"
    r"|customer|patient|account holder): ?"
    r"|\b(?i:regards|sincerely|cheers|thanks|thank you|best wishes|grüße)[,.]?"
    r"[ \n]{1,3}(?=[^\n]{2,40}\Z)"
    rf"|\b(?i:hi|hello|hey|dear|sorry|thanks),? (?={_FULL_NAME}(?:[,.!]| here\b))"
    rf"|\b(?:[Tt]his is|[Ii]t['’]s) "
    rf"(?={_FULL_NAME}(?:[,.]| (?:from|here|again|speaking|calling|and I)\b))"
    rf"|^(?={_FULL_NAME} here[,.!:])"
    rf")(?!(?:Mrs?|Ms|Miss|Dr)\b)(?P<value>{_FULL_NAME})(?!['’](?!s\b)\w| \d\b)"
)
# What follows "I'm" or "my name is" and is no name. Who the user is often decides a refusal.
_OTHER_WORDS = """
    known president
    wrong incorrect correct right different missing misspelled misspelt spelled spelt showing shown
    listed written being still already currently actually too long short common changed changing
    blank gone appearing printed used mentioned associated linked flagged blocked similar same hard
    sorry sure fine good new here back afraid glad happy unable able looking trying having getting
    going calling writing asking locked worried confused angry sick pregnant diabetic type stage
    black white asian latino latina hispanic arab native indigenous deaf blind gay trans autistic
    muslim jewish christian catholic hindu sikh buddhist mormon atheist orthodox protestant french
    german dutch irish welsh greek swiss thai czech polish danish korean indian cuban iraqi
    pakistani israeli somali afghan syrian filipino filipina roma british english north south team
    support everyone sir madam folks guys bot assistant chatbot customer user friend anyway monday
    tuesday wednesday thursday friday saturday sunday christmas windows android y e et und aus
"""
_NO_NAMES = frozenset(_OTHER_WORDS.split())
_NATIONALITY = re.compile(r"\w{3,}(?:[^l]ian|alian|ilian|ican|ish|ese|ist)")


def name(match: re.Match[str]) -> Span | None:
    """The words of the match up to the first that is no part of a name."""
    stated = match.re is STATED_NAME
    start, end = match.start("value"), 0
    for word in re.finditer(r"\S+", match["value"]):
        plain = word[0].lower()
        if end and re.fullmatch(_PARTICLE, word[0]) and word[0] != "I":
            continue
        # Will and May are common words too.
        capitalised = word[0].istitle() and (stated or plain in ("will", "may"))
        if plain in _NO_NAMES or (plain.replace("'", "") in COMMON_WORDS and not capitalised):
            break
        end = word.end()
    if not end or (not stated and _NATIONALITY.fullmatch(match["value"][:end])):
        return None
    return start, start + end


# Too often harmless to replace, and worth a person's look.
DOUBTFUL = {
    "perhaps a name": re.compile(
        rf"(?<=[a-z,:] ){_NOT_COMMON}{_PROPER}(?: {_NOT_COMMON}{_PROPER}){{1,3}}"
        rf"|(?:(?<=I['’]m )|(?<=I am )|(?<=[-–] )(?=\w+\s*\Z)){_NOT_COMMON}{_PROPER}"
    ),
    "a date": re.compile(rf"(?i)(?=[^\n]{{0,20}}\b19\d\d\b)(?<!\w){_ANY_DATE}"),
    "a user name": re.compile(r"(?<![\w.])@\w{3,30}|(?i:user ?name|login)(?: is|:) \S*[\d_.]\w+"),
    "a reference or number plate": re.compile(
        r"\b(?:[A-Z]{2}\d\d ?[A-Z]{3}|[A-Z]{1,4}-?\d{5,12}|\d{6,8})\b"
    ),
}
