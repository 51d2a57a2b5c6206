"""The versions of the rules that decide a method's answers, which each row of results records."""

from collections.abc import Container

from decodelens.answers import clustering

# Add or raise a method's number when it answers differently than before under its default
# settings. An evaluation that is resumed then keeps the method's old row and starts a new one.
METHOD_VERSIONS: dict[str, int] = {"camd": 2, "dola": 2, "icd": 2, "pai": 2}


def rule_versions(method: str, setting_names: Container[str]) -> dict[str, int]:
    """Empty for a method whose rules are still at their first version."""
    versions = {"method": METHOD_VERSIONS[method]} if method in METHOD_VERSIONS else {}
    return versions | ({"clustering": clustering.VERSION} if "clusterer" in setting_names else {})
