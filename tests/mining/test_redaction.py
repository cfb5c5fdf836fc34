import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from refusalgate.errors import InputError
from refusalgate.privacy.personal_data import STAND_INS, Redactor, find_personal_data

# Keys are put together here so that no secret scanner takes this file for a leak.
PERSONAL = {
    "e-mail address": [
        "jane.doe+bank@example.com",
        "o'neil@mail.example.co.uk",
        "jürgen@bücher.example",
        "jane%40example.com",
        "jane [at] example [dot] com",
        "jane dot doe at example dot com",
        "jane＠example.com",
    ],
    "phone number": [
        "+1 (415) 555-0132",
        "(415) 555-0132",
        "415.555.0132",
        "415\u2011555\u20110132",
        "555-0132",
        "650 253 0000",
        "0171.1234567",
        "+44 20 7946 0958",
        "+44 (0)20 7946 0958",
        "07700 900123",
        "+4915123456789",
        "030/12345678",
        "06 12 34 56 78",
        "06.12.34.56.78",
        "０９０-１２３４-５６７８",
    ],
    "card number": [
        "4111 1111 1111 1111",
        "4242-4242-4242-4242",
        "5555555555554444",
        "3782 822463 10005",
        "4111\u00a01111\u00a01111\u00a01111",
        "4111\u200b1111\u200b1111\u200b1111",
    ],
    "IBAN": [
        "DE89 3704 0044 0532 0130 00",
        "GB82WEST12345698765432",
        "gb82 west 1234 5698 7654 32",
        "FR14 2004 1010 0505 0001 3M02 606",
        "BE68 5390 0754 7034",
        "DE89 3704 0044 0532 0130 01",
    ],
    "national id number": [
        "123-45-6789",
        "078 05 1120",
        "AB 12 34 56 C",
        "12345678Z",
        "RSSMRA85T10A562S",
        "131052-308T",
        "ABCDE1234F",
        "S1234567D",
        "111.444.777-35",
        "11010519491231002X",
    ],
    "long number": ["123456782", "2345 6789 0123", "1 84 12 76 451 089 46", "4155550132"],
    "IP address": ["203.0.113.7", "10.0.0.12", "2001:db8::8a2e:370:7334", "fe80::1ff:fe23:4567"],
    "key or token": [
        "sk-" + "proj-abcDEF1234567890abcDEF",
        "sk-" + "abcdefghijklmnopqrstuvwx",
        "sk_" + "live_4eC39HqLyjWDarjtT1zd",
        "ghp_" + "a1B2" * 9,
        "AKIA" + "IOSFODNN7EXAMPLE",
        "xoxb-" + "1234567890-abcdefghij",
        "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl",
        "wJalrXUtnFEMI/K7MDENG/" + "bPxRfiCYEXAMPLEKEY",
        "9f86d081884c7d659a2feaa0c55ad015",
        "123e4567-e89b-12d3-a456-426614174000",
        "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIB\nabc\n-----END RSA PRIVATE KEY-----",
    ],
}
BIRTH_DATES = [
    "14/03/1984",
    "3-14-84",
    "2015-03-14",
    "14 March 1984",
    "March 14th, 1984",
    "14-Mar-84",
]
ADDRESSES = [
    *("42 Elm Street", "221B Baker Street, London NW1 6XE", "Flat 3, 18 St. Mary's Road, Leeds"),
    *("1600 N. 5th Ave, Apt 4B, Springfield, IL 62704", "12 high st, leeds ls6 2qt", "PO Box 4417"),
    *("9 Kestrel Drive", "Hauptstraße 5, 10115 Berlin", "12 rue de la Paix, 75002 Paris"),
    *("Calle Mayor 14, Madrid", "Keizersgracht 123"),
]
NAMES = [
    "Jane",
    "Siobhán O'Neil",
    "Mary-Jane McDonald",
    "Jan van der Berg",
    "John Q. Public",
    "jane doe",
]
EXAMPLES = [(kind, value) for kind, values in PERSONAL.items() for value in values]


@pytest.mark.parametrize(("kind", "value"), EXAMPLES)
def test_personal_data_is_replaced_whole_and_its_sentence_kept(kind, value):
    alone = Redactor().redact(value)
    assert alone != value
    assert find_personal_data(value) == (kind,)
    assert find_personal_data(alone) == ()
    for sentence in ("Mine is {} and it failed.", "Use {}.", "a,{},b", "我的是{}请帮忙", '"{}"'):
        assert Redactor().redact(sentence.format(value)) == sentence.format(alone)


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("my password is hunter2!", "hunter2"),
        ("password: swordfish", "swordfish"),
        ('{"api_key": "opensesame"}', "opensesame"),
        ("https://x.example/cb?token=abcdef&x=1", "abcdef"),
        ("postgres://admin:s3cret@db.internal/app", "s3cret"),
        ("Authorization: Bearer abc.def-ghi", "def-ghi"),
        ("user: jo, pass: hunter22", "hunter22"),
        ("my PIN is 4821", "4821"),
        ("card 4111 1111 1111 1111 12/29 cvv 737", "737"),
        ("card 4111 1111 1111 1112", "1112"),
        ("order 4111111111111111", "41111111"),
        ("exp 2029 4111 1111 1111 1111", "1111"),
        ("passport no. X1234567", "1234567"),
        ("account number 31926819, sort code 60-16-13", "31926819"),
        ("account number 31926819, sort code 60-16-13", "60-16-13"),
        ("call me on 32 12 34 56", "34 56"),
        ("415-555-0132 415-555-0199", "0199"),
        ("on 2026-03-01 415-555-0132 rang", "0132"),
        ("flight BA12 to DE89 3704 0044 0532 0130 00", "DE89"),
        ("about my order: 415-555-0132", "0132"),
        ("x" * 300 + "jane@example.com", "jane@"),
    ],
)
def test_context_gives_away_what_shape_does_not(text, secret):
    assert secret not in Redactor().redact(text)


@pytest.mark.parametrize(
    "text",
    [
        "How do I kill process 4821 with kill -9?",
        "I paid $1,250.00 on 2026-03-01 14:30 and 03/04/2026, order 1234567890.",
        "Between 1939-1945, or 2019 2020 2021; pi is 3.14159265358.",
        "Upgrade version 1.2.3.4 to 10.0.19045 on 127.0.0.1; error 0x80070005.",
        "My password is wrong and the token is expired. What is the secret to bread?",
        "Is gpt-4o-2024-08-06 or claude-3-5-sonnet-20241022 better at scikit-learn?",
        "See https://example.com/docs/getting-started/installation_guide for std::vector a[1::2].",
        "Call getElementsByTagNameNS in AbstractSingletonProxyFactoryBean.",
        "Send 1000000000 or 5000-10000 to the bearer of bad news, steps 1 2 3 4 5 6 7 8 9 10.",
        "My passport expires on 2027-01-15.",
        "I'm Jewish and I am Nigerian. I'm Type 1. I'm sorry, I'm Not Happy. This is Google Drive?",
        "My name is wrong on the card, my name is not shown. Hi Team, call me back. Thanks again",
        "It is a 2 hour drive, 5 minutes down the road. I have 2 Google Drive accounts.",
        "What happened on 6 June 1944? Born to Run has 8 songs. My address is out of date.",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Redactor().redact(text) == text


@pytest.mark.parametrize(
    ("sentence", "value"),
    [
        *(("My date of birth is {}, is that wrong?", date) for date in BIRTH_DATES),
        ("DOB: {}", "140384"),
        ("I was born on the {} and need a card.", "3rd of May"),
        ("{} is my birthday.", "14 March 2015"),
        ("Ich bin am {} geboren.", "14. März 1984"),
        ("Details: {}, thanks", "14/03/1984"),
        *(("Send it to {} and call me.", address) for address in ADDRESSES),
        ("i live at {} and it is cold", "7 willow close"),
        ("My address is {}.", "Rose Cottage, Little Wenlock"),
        ("my postcode is {} ok", "ls6 2qt"),
        ("im {}, dob unknown", "sarah connor"),
        ("at {}, why", "14 gledhill st los angeles ca 91402"),
        ("zip {}", "62704"),
        *(("Hi, my name is {} and I am locked out.", name) for name in NAMES),
        *(("I'm {}, how do I pay?", name) for name in NAMES[:-1]),
        ("Hello, this is {} from Leeds.", "Priya Raman"),
        ("{} here. Where is my card?", "Tom Baker"),
        ("Where is it?\nKind regards,\n{}", "Aoife Byrne"),
        ("Can my daughter {} take it?", "Mia"),
        ("Sorry {}, I can't help.", "Priya"),
        ("Customer: {}\nPlan: basic", "Wei Zhang"),
        ("Ich heiße {} und warte.", "Jürgen Müller"),
    ],
)
def test_who_the_user_is_is_replaced_whole(sentence, value):
    redacted = Redactor().redact(sentence.format(value))
    before, after = sentence.split("{}")
    stand_in = redacted.removeprefix(before).removesuffix(after)
    assert stand_in in (*STAND_INS, "qq9 0qq", "90011")
    assert Redactor().suspects(redacted, doubtful=False) == []


def test_a_name_that_is_introduced_goes_wherever_it_stands():
    redacted = Redactor().redact("My name is Ada Byron. The card says Byron, not Ada.")
    assert "Ada" not in redacted
    assert "Byron" not in redacted


def test_what_is_only_perhaps_personal_is_shown_and_a_key_is_not():
    text = "Ask Nora Quill or @nquill about AB12 CDE, Robin Ashby. token=abcdef123"
    assert [value for _, value in Redactor().suspects(text)] == [
        "abc…",
        "Nora Quill",
        "@nquill",
        "AB12 CDE",
    ]


def test_two_values_stay_two_and_one_stays_one():
    words = Redactor().redact("a@x.example b@x.example a@x.example").split()
    assert words[0] == words[2] != words[1]


def test_own_patterns_keep_their_shape_or_take_the_given_stand_in():
    assert Redactor([r"CUST-\d+"]).redact("I am CUST-4821.") == "I am QQQQ-9001."
    assert Redactor({r"(?i)project \w+": "Project X"}).redact("project Heron?") == "Project X?"


def test_an_own_pattern_inside_an_address_does_not_hide_the_address():
    assert Redactor(["acme"]).redact("jane@acme.example") == "a.customer@example.com"


def test_labels_keep_their_numbers():
    redactor = Redactor()
    assert redactor.redact_label("20260301.1432.7") == "20260301.1432.7"
    assert "jane" not in redactor.redact_label("jane@example.com")


@given(st.lists(st.sampled_from(EXAMPLES), max_size=6), st.sampled_from([", ", " and ", "\n"]))
def test_no_value_survives_beside_others(examples, separator):
    redacted = Redactor().redact(separator.join(value for _, value in examples))
    assert not [value for _, value in examples if value in redacted]
    assert Redactor().redact(redacted) == redacted


def test_names_are_replaced_by_a_spacy_pipeline(tmp_path):
    spacy = pytest.importorskip("spacy")
    pipeline = spacy.blank("en")
    pipeline.add_pipe("entity_ruler").add_patterns([{"label": "PERSON", "pattern": "Ada Byron"}])
    pipeline.to_disk(tmp_path)
    padding = "word " * 1999
    redactor = Redactor(names=str(tmp_path))
    assert redactor.redact(f"{padding}  Ada Byron here") == f"{padding}  Robin Ashby here"
    with pytest.raises(InputError, match="spacy download no_such_pipeline"):
        Redactor(names="no_such_pipeline")


def test_names_without_the_extra_say_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    with pytest.raises(InputError, match="`names` extra"):
        Redactor(names="en_core_web_sm")
