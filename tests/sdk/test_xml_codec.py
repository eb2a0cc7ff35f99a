import gc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowlang.sdk import PermanentError
from flowlang.sdk.xml_codec import MAX_DEPTH, XmlParser, parse_xml, to_xml


def test_elements_attributes_and_repeats():
    document = '<?xml version="1.0"?>\n<site id="7">\n <v>1</v>\n <v> 2 </v><v/>\n <n><![CDATA[a<b]]></n></site>'
    assert parse_xml(document) == {
        "_declaration": {"version": "1.0"},
        "site": {"_attributes": {"id": "7"}, "v": [{"_text": "1"}, {"_text": " 2 "}, {}], "n": {"_text": "a<b"}},
    }


def test_namespaces_take_the_flows_prefixes_not_the_documents():
    document = '<a xmlns="urn:a" xmlns:x="urn:b" xmlns:y="urn:c"><x:b y:k="1" xml:lang="no"/></a>'
    parsed = parse_xml(document, {"_default": "urn:a", "n": "urn:b"})
    assert parsed == {
        "_xmlns": {"_default": "urn:a", "n": "urn:b", "ns1": "urn:c"},
        "a": {"n_b": {"_attributes": {"ns1_k": "1", "xml_lang": "no"}}},
    }
    assert parse_xml(to_xml(parsed), {"_default": "urn:a", "n": "urn:b"}) == parsed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1", "windows-1252"])
def test_the_declared_character_set_is_used(encoding):
    document = f'<?xml version="1.0" encoding="{encoding}"?><a>Tromsø</a>'
    assert parse_xml(document.encode(encoding))["a"] == parse_xml(document)["a"] == {"_text": "Tromsø"}


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ('<!DOCTYPE a [<!ENTITY x "y">]><a>&x;</a>', "entities are never expanded"),
        ('<!DOCTYPE a [<!ENTITY x SYSTEM "other.txt">]><a>&x;</a>', "entities are never expanded"),
        ('<!DOCTYPE a SYSTEM "a.dtd"><a>&x;</a>', "entities are never expanded"),
        ("<a>" * (MAX_DEPTH + 1), "nested more than"),
        ("<a>\n<b></a>", "line 2, column 6: a closing tag"),
        ("<a>fish & chips</a>", "stray"),
        ("", "ends too soon"),
        ("<a><_text/></a>", "reserved"),
        (b'<?xml version="1.0" encoding="klingon"?><a/>', "character set"),
    ],
)
def test_refusals_name_the_cause(document, words):
    with pytest.raises(PermanentError, match=words):
        parse_xml(document)


def test_records_come_out_as_they_end():
    parser = XmlParser(record="r")
    parser.feed(b"<all><title>x</title>\n<r><v>1</v></r>\n<r><v>2")
    assert parser.take() == [(2, {"r": {"v": {"_text": "1"}}})]
    parser.feed(b"</v></r></all>", last=True)
    assert parser.take() == [(3, {"r": {"v": {"_text": "2"}}})]


def test_plain_data_is_written_inside_a_record():
    payload = {"site name": "a&b", "1st": [0, 1.5], "ok": True, "none": None}
    assert to_xml(payload) == (
        b"<record><site_x0020_name>a&amp;b</site_x0020_name><_x0031_st>0</_x0031_st><_x0031_st>1.5</_x0031_st>"
        b"<ok>true</ok><none></none></record>"
    )


def test_what_xml_cannot_hold_is_refused():
    with pytest.raises(PermanentError, match=r"U\+0001"):
        to_xml({"a": {"_text": "\x01"}})


texts = st.text(st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="\ufffe\uffff") | st.just("\r"))


@given(name=texts, text=texts.filter(bool), attribute=texts)
def test_any_text_stays_text(name, text, attribute):
    element = {"_attributes": {"k": attribute + "\n\t"}, "_text": text}
    assert list(parse_xml(to_xml({f"e{name}": element})).values()) == [element]


def test_a_parsed_document_leaves_nothing_for_the_garbage_collector():
    gc.collect()
    gc.disable()
    try:
        parse_xml("<a><b>1</b></a>")
        assert not any(isinstance(each, XmlParser) for each in gc.get_objects())
    finally:
        gc.enable()
