"""What literature databases call their fields. All knowledge of particular vendors is here.

The patterns match a column's plain name: `Publication Year`, `publicationYear` and the tag `PY` are all
`publication_year`. Dots still separate a nested field from its parent.
"""

import re
from collections.abc import Collection
from functools import lru_cache

# The tags of Web of Science, RIS and PubMed. A tag that is not listed only keeps the record in order.
_TAGS = {
    "title": "TI T1",
    "abstract": "AB N2",
    "authors": "AU A1 FAU",
    "keywords": "DE KW OT MH",
    "publication_year": "PY Y1 DP",
    "journal": "SO T2 JO JF JT",
    "type": "DT TY",
    "language": "LA",
    "doi": "DI DO",
    "pmid": "PM PMID",
    "ut": "UT",
    "references": "CR",
    "research_areas": "SC",
    "wos_categories": "WC",
    "id": "ID",
}
_NAME_OF_TAG = {tag: name for name, tags in _TAGS.items() for tag in tags.split()}
_CHILDREN = r"(\..*)?"


def _with_word(words: str) -> str:
    return rf"(.*[_.])?({words})([_.].*)?"


TITLE = r"((article|document|paper)_)?title|display_name"
ABSTRACT = r"(indexed_|paper_)?abstract(_inverted_index|_text|_note)?"
PROSE = rf"(.*\.)?({TITLE}|{ABSTRACT}|text|body|content)(?<!\.display_name)"
DOI = r"(.*\.)?doi"
# Each is in every row of its own vendor's exports, and is preferred to the ids that vendors share.
VENDOR_ID = r"ut(_unique(_wos)?_id)?|eid|lens_id|publication_id|open_?alex_id|corpus_?id"
RECORD_IDS = (VENDOR_ID, "pmid", "doi")
IDENTIFIER = rf"{'|'.join(RECORD_IDS)}|(.*[_.])?(id|uid|doi|pmcid|url|key)|(external_?)?ids\..*"
YEAR = r"(.*\.)?((publication_|pub_?)?year|year_(published|of_publication))"
DATE = (
    r"(.*\.)?((publication_|pub_?|cover_)?date|(date_)?published(_date|_at)?)|(issued|published)\.date_parts"
)

CITES = (
    r"(.*\.)?((cited_|internal_)?(references|refs|reference(?=[._]))(_(ids|pmids|dois|list))?|referenced_works|bibliography|"
    rf"cited_(works|papers|pmids)|out(bound)?_?citations){_CHILDREN}"
)
CITED_BY = (
    r"(.*\.)?(cited_?by(_(ids|pmids|dois|clin))?|citing(_(works|papers|ids))?|(in|inbound|scholarly)_?citations|"
    rf"(in|back)_?links){_CHILDREN}"
)
# Names that may hold links, or a count, or something else altogether.
PERHAPS_LINKS = _with_word(r"cites|citations?|(out)?links?|neighbou?rs|refs?|references?")
RELATED = _with_word(r"related|similar|recommended|recommendations|relation|co_?cited|clin")

# Fields that say the same thing as each other, so that none may be a feature if one is the label.
SAME_SUBJECT = (
    r"(primary_topic|topics|keywords|concepts)\..*",
    rf"(s2_?|mag_)?fields?_?of_?study{_CHILDREN}",
    r"research_areas|(wo_?s|web_of_science)_categories",
    rf".*anzsrc.*|units_of_assessment|category_(for|uoa)(_\d+)?{_CHILDREN}",
    r"journal([_.].*)?|(publication_|host_)?venue([_.].*)?|(abbreviated_)?source_title|"
    r"source_title_anthology_title|source\..*|conference_(name|title)|(short_)?container_title|"
    r"(primary_|best_oa_)?locations?\..*",
)
# The key under which a nested object gives its own name.
NAME_KEY = (
    r".*\.((display_|descriptor_|full_|last_)?name|family|last|raw|text|category|term|value|keyword|"
    r"mesh_heading)"
)
# Why a column of a table of publications is no feature.
NOT_CONTENT = {
    "not citations": r"related_works|relation\..*",
    "identifiers and addresses": (
        rf"{IDENTIFIER}|prefix|member|"
        + _with_word("ids?|e?is[sb]ns?|e_issn|coden|orcids?|orc_?ids|urls?|link|linkout|e?mail|address(es)?")
    ),
    "volumes and pages": _with_word(
        "biblio|volume|issue|pages?|pagination|art_no|(article|part)_number|supplement"
    ),
    "citation counts, which a new paper lacks": _with_word(
        "cited|citing|citations?|references?|referenced|usage|percentile|fwci|rcr|fcr|apt|altmetric"
    ),
    "single words of an index": r".*inverted_index\..*",
    "about the record": (
        r"tag|rank|locations[_.].*|.*\.((is|has)_.*|score|version|index_length)|has_(fulltext|content.*|pdf.*)|"
        + _with_word(
            "created|updated?|modified|indexed|deposited|export|online|print|early_access|open_access|oa|apc|"
            "license|relevance|distinct|assertion|content_domain|publication_stage"
        )
    ),
}
# In a database's full export these only add noise. In a narrower table, someone has chosen them.
_EXPORT_COLUMNS = 20
PERIPHERAL = {
    "about the record": (
        r"score|versions|archive|provisional|[xy]_coord|hot_paper_status|meeting_abstract|fulltext_origin|"
        r"web_of_science_index|author_count|tldr\.model|is_(retracted|paratext|xpac)|update_to\..*"
    ),
    "funders, publishers and the like": (
        r"(conference_|event\.)(?!name|title).*|.*\.host_organization.*|source_country|"
        + _with_word(
            "fund(ing|ers?)|grants|awards|acknowledge?ments|sponsors?|publisher|editors?|manufacturers|"
            "tradenames|sequence_numbers|country"
        )
    ),
    "said by another column": (
        r"abbreviated_source_title|journal(_iso)?_abbreviation|short_container_title|.*\.raw_.*|type_crossref|"
        r"author_full_names|authors_(with_affiliations|raw_affiliation)|corresponding_authors|date_published_parts"
    ),
    "remarks of the people who labelled": r"notes?|comments?|reasons?|coder|reviewer|annotator",
}


def named(columns: Collection[str], pattern: str) -> list[str]:
    """The columns whose plain name matches."""
    matches = re.compile(pattern).fullmatch
    return [name for name, plain in _plain_names(tuple(columns)).items() if matches(plain)]


def is_literature(columns: Collection[str]) -> bool:
    """Only in a table of publications is `volume` or `issue` sure to say nothing about a row."""
    return bool(named(columns, TITLE) and named(columns, "|".join([ABSTRACT, DOI, CITES, *RECORD_IDS])))


def is_export(columns: Collection[str]) -> bool:
    """Whether the table has all of a database's fields, which vary from one download to the next."""
    return len(columns) >= _EXPORT_COLUMNS and is_literature(columns)


@lru_cache(maxsize=4)
def _plain_names(columns: tuple[str, ...]) -> dict[str, str]:
    plain = {name: _plain(name) for name in columns}
    present = set(plain.values())
    if not (present & {"ti", "t1"} and present & {"pt", "ty", "ut", "au", "pmid"}):
        return plain
    # In Web of Science, ID is Keywords Plus. Only PubMed has tags of over two letters.
    tags = _NAME_OF_TAG | ({} if "ty" in present else {"ID": "keywords"})
    tags |= {"SO": "tag"} if "pmid" in present else {}  # PubMed's is a whole citation, with pages and DOI
    is_tag = re.compile(r"[A-Z]{2,4}(?<!DOI)" if "pmid" in present else r"(?i)[A-Z][A-Z0-9]").fullmatch
    return plain | {name: tags.get(name.upper(), "tag") for name in columns if is_tag(name)}


def _plain(name: str) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
    return re.sub(r"(?:[^\w.]|_|\.(?!\w))+", "_", words).strip("_")
