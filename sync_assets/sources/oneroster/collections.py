"""OneRoster's built-in collections: where each is served, and the fields of its clean table."""

from collections.abc import Mapping
from dataclasses import dataclass

from sync_assets.model.names import snake_case
from sync_assets.model.schema import MAX_TEXT_BYTES, Type

ROOT = "/ims/oneroster/"
ID_FIELD = "sourcedId"
STAMP_FIELD = "dateLastModified"
UNPAGED_ROUTES = {"agents": "agents", "agentFor": "users"}
"""TimeBack's lists under a user that take no sort, filter or limit, each with its array's name."""

ID = Type(kind="text", length=1_024)
TEXT = Type(kind="text", length=4_096)
PROSE = Type(kind="text", length=MAX_TEXT_BYTES)
INTEGER = Type(kind="int64")
FLOAT = Type(kind="float64")
BOOLEAN = Type(kind="bool")
DATE = Type(kind="date")
TIMESTAMP = Type(kind="timestamptz")
JSON = Type(kind="json")

Fields = Mapping[str, Type]
"""Types by dotted path in the record."""

COMMON: Fields = {"status": TEXT, STAMP_FIELD: TIMESTAMP, "metadata": JSON}


@dataclass(frozen=True)
class Collection:
    name: str
    service: str
    fields: Fields
    standard_key: str | None = None
    """The array's name in a response, where the standard does not use the collection's own."""
    route: str | None = None
    late_fields: tuple[str, ...] = ()
    """Fields that the first release lacked. They must not break a table that was set up without them."""

    @property
    def path(self) -> str:
        # TimeBack ends its paths with a slash, except for its own extensions.
        return f"{ROOT}{self.service}/v1p2/{self.route or self.name + '/'}"

    @property
    def response_keys(self) -> tuple[str, ...]:
        return (self.standard_key, self.name) if self.standard_key else (self.name,)


def _each(type_: Type, names: str) -> dict[str, Type]:
    return dict.fromkeys(names.split(), type_)


def _references(names: str) -> dict[str, Type]:
    return {f"{name}.{ID_FIELD}": ID for name in names.split()}


_SESSION = (
    _each(TEXT, "title type schoolYear")
    | _each(DATE, "startDate endDate")
    | _references("parent org")
    | {"children": JSON}
)
_ORG = _each(TEXT, "name type identifier") | _references("parent") | {"children": JSON}
_USER = (
    _each(TEXT, "userMasterIdentifier username identifier givenName middleName familyName")
    | _each(TEXT, "preferredFirstName preferredMiddleName preferredLastName pronouns email sms phone")
    | {"enabledUser": BOOLEAN}
    | _references("primaryOrg")
    | _each(JSON, "roles userIds agents grades resources")
)
_CLASS = (
    _each(TEXT, "title classCode classType location")
    | _references("course school")
    | _each(JSON, "terms grades subjects subjectCodes periods resources")
)
_COURSE = (
    _each(TEXT, "title courseCode level gradingScheme")
    | _references("org schoolYear academicSession")
    | _each(JSON, "grades subjects subjectCodes resources")
)
_DEMOGRAPHICS = (
    {"birthDate": DATE}
    | _each(TEXT, "sex americanIndianOrAlaskaNative asian blackOrAfricanAmerican white")
    | _each(TEXT, "nativeHawaiianOrOtherPacificIslander demographicRaceTwoOrMoreRaces")
    | _each(TEXT, "hispanicOrLatinoEthnicity countryOfBirthCode stateOfBirthAbbreviation cityOfBirth")
    | {"publicSchoolResidenceStatus": TEXT}
)
_ENROLLMENT = (
    _references("user class school course")
    | {"role": TEXT, "primary": BOOLEAN}
    | _each(DATE, "beginDate endDate")
)
_COMPONENT = (
    _references("course courseComponent parent")
    | _each(TEXT, "title prerequisiteCriteria")
    | {"sortOrder": FLOAT, "unlockDate": TIMESTAMP, "prerequisites": JSON}
)
_COMPONENT_RESOURCE = (
    _references("courseComponent resource") | _each(TEXT, "title lessonType") | {"sortOrder": FLOAT}
)
_ITEM = (
    {"title": TEXT, "description": PROSE, "learningObjectiveSet": JSON}
    | _each(FLOAT, "resultValueMin resultValueMax")
    | _references("class scoreScale")
)
_LINE_ITEM = (
    _ITEM
    | _references("school category gradingPeriod academicSession")
    | _each(TIMESTAMP, "assignDate dueDate")
)
_ASSESSMENT_LINE_ITEM = _ITEM | _references("parentAssessmentLineItem course component componentResource")
_SCORE = (
    _references("student scoreScale")
    # The standard's scoreDate is a date, but TimeBack's has a time.
    | {"score": FLOAT, "scoreDate": TIMESTAMP, "comment": PROSE, "learningObjectiveSet": JSON}
    | _each(TEXT, "textScore scoreStatus inProgress incomplete late missing")
)
_ASSESSMENT_RESULT = _references("assessmentLineItem") | _SCORE | {"scorePercentile": FLOAT}
_SCORE_SCALE = _each(TEXT, "title type") | _references("class course") | {"scoreScaleValue": JSON}
_RESOURCE = _each(TEXT, "title importance vendorResourceId vendorId applicationId") | {"roles": JSON}

COLLECTIONS: Mapping[str, Collection] = {
    snake_case(collection.name): collection
    for collection in (
        Collection("academicSessions", "rostering", _SESSION),
        Collection("classes", "rostering", _CLASS),
        Collection("courses", "rostering", _COURSE),
        Collection("courseComponents", "rostering", _COMPONENT, route="courses/components"),
        Collection(
            "componentResources", "rostering", _COMPONENT_RESOURCE, route="courses/component-resources"
        ),
        Collection("demographics", "rostering", _DEMOGRAPHICS),
        Collection("enrollments", "rostering", _ENROLLMENT, late_fields=("course.sourcedId",)),
        Collection("gradingPeriods", "rostering", _SESSION, "academicSessions"),
        Collection("orgs", "rostering", _ORG),
        Collection("schools", "rostering", _ORG, "orgs"),
        Collection("students", "rostering", _USER, "users"),
        Collection("teachers", "rostering", _USER, "users"),
        Collection("terms", "rostering", _SESSION, "academicSessions"),
        Collection("users", "rostering", _USER),
        Collection("assessmentLineItems", "gradebook", _ASSESSMENT_LINE_ITEM),
        Collection("assessmentResults", "gradebook", _ASSESSMENT_RESULT),
        Collection("categories", "gradebook", {"title": TEXT, "weight": FLOAT}),
        Collection("lineItems", "gradebook", _LINE_ITEM),
        Collection("results", "gradebook", _references("lineItem class") | _SCORE),
        Collection("scoreScales", "gradebook", _SCORE_SCALE),
        Collection("resources", "resources", _RESOURCE),
    )
}
"""By the name that sync.yaml lists them under."""
