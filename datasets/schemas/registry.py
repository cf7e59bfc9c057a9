"""The registry of table kinds."""

from collections.abc import Iterable

from cogfit.datasets.schemas.choice import CHOICE_SCHEMA
from cogfit.datasets.schemas.comparison import COMPARISON_SCHEMA
from cogfit.datasets.schemas.concept import CONCEPT_SCHEMA
from cogfit.datasets.schemas.schema import TableSchema
from cogfit.utils.errors import require_known

# In the order that `infer_kind` tries them.
SCHEMAS = {schema.kind: schema for schema in (CONCEPT_SCHEMA, COMPARISON_SCHEMA, CHOICE_SCHEMA)}
MIN_IDENTIFYING_COLUMNS = 2


def get_schema(kind: str) -> TableSchema:
    require_known("kind of table", [kind], sorted(SCHEMAS))
    return SCHEMAS[kind]


def infer_kind(columns: Iterable[str]) -> str:
    """Return the first kind that the normalized `columns` identify, or "choice" if none."""
    names = set(columns)
    for schema in SCHEMAS.values():
        if len(names.intersection(schema.identifying_columns)) >= MIN_IDENTIFYING_COLUMNS:
            return schema.kind
    return CHOICE_SCHEMA.kind
