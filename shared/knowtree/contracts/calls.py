"""Every call of every service. This table drives HTTP, gRPC and the OpenAPI document."""

from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from pydantic import BaseModel

from knowtree import limits
from knowtree.contracts import (
    classes,
    events,
    grades,
    items,
    jobs,
    papers,
    queries,
    replies,
    requests,
    results,
    tutoring,
    versions,
)

Scope = Literal["submit", "read", "teach", "author", "admin"]


@dataclass(frozen=True, eq=False)
class Call:
    """A call's handler takes its `request`, and returns its `reply`. `body` says what HTTP sends:

    none    nothing, since the whole request is in the query string
    json    the whole request
    file    the request's field `file`, with the others in the query string
    items   its field `items`, likewise
    each    one request or an array of them. The handler takes them unchecked, and returns a reply
            for each, so that a bad one fails alone. gRPC has a batch in its first field.
    raw     another standard's. The handler also takes the HTTP request, and returns the response.
    lines   as raw, with an answer on each line
    """

    service: str
    route: str
    """The method, and the path under /v1."""
    rpc: str
    """The service and method in `knowtree.v1`, or "" for a call that only HTTP has."""
    request: type[BaseModel]
    reply: object
    summary: str
    body: Literal["none", "json", "file", "items", "each", "raw", "lines"] = "none"
    single_rpc: str = ""
    """With "each", the method that takes one request."""
    stream_rpc: str = ""
    """With "each", the method that takes a stream of batches."""
    scopes: tuple[Scope, ...] = ()
    """A caller with none of these is refused, over HTTP before the body is read."""
    file_bytes: int = limits.MODEL_BYTES
    media_type: str = "application/octet-stream"
    """Of a reply that is bytes."""


SUBMIT_ANSWERS = Call(
    "ingest",
    "POST /answers",
    "Ingest.SubmitAnswers",
    events.Answer,
    replies.Receipt,
    "Keep answers.",
    body="each",
    single_rpc="Ingest.SubmitAnswer",
    stream_rpc="Ingest.StreamAnswers",
)
SUBMIT_LABELS = Call(
    "ingest",
    "POST /labels",
    "Ingest.SubmitLabels",
    events.Label,
    replies.Receipt,
    "Keep teachers' labels.",
    body="each",
)
SUBMIT_INDIRECT = Call(
    "ingest",
    "POST /indirect",
    "Ingest.SubmitIndirect",
    events.Indirect,
    replies.Receipt,
    "Keep evidence from outside.",
    body="each",
)
SUBMIT_GRADES = Call(
    "ingest",
    "POST /grades",
    "Ingest.SubmitGrades",
    events.Grade,
    replies.Receipt,
    "Keep grades in whole courses.",
    body="each",
)
SUBMIT_ENROLMENTS = Call(
    "ingest",
    "POST /enrolments",
    "Ingest.SubmitEnrolments",
    events.Enrolment,
    replies.Receipt,
    "Keep students' names and groups.",
    body="each",
)
ANSWER_AND_NEXT = Call(
    "ingest",
    "POST /answer-and-next",
    "Ingest.AnswerAndNextBatch",
    tutoring.Step,
    tutoring.StepResult,
    "Keep an answer, and choose the item after it.",
    body="each",
    single_rpc="Ingest.AnswerAndNext",
    stream_rpc="Ingest.StreamAnswerAndNext",
)
STREAM_ANSWERS = Call(
    "ingest",
    "POST /answers/stream",
    "",
    requests.Nothing,
    replies.Receipt,
    "Any number of answers, one a line. Each counts as it comes; receipts come last.",
    body="lines",
)
LIST_HELD = Call(
    "ingest",
    "POST /held",
    "Ingest.ListHeld",
    queries.HeldQuery,
    replies.Held,
    "The standing events of those of these students whom the sender may also read.",
    body="json",
    scopes=("submit", "teach"),
)
XAPI_ABOUT = Call(
    "ingest",
    "GET /xapi/about",
    "",
    requests.Nothing,
    dict[str, list[str]],
    "The versions of xAPI that are taken. It needs no credential.",
    body="raw",
)
POST_STATEMENTS = Call(
    "ingest",
    "POST /xapi/statements",
    "",
    requests.StatementsPost,
    list[UUID] | replies.StatementReceipts,
    "The statements' ids, or with `receipts` what became of each.",
    body="raw",
)
PUT_STATEMENT = Call(
    "ingest",
    "PUT /xapi/statements",
    "",
    requests.StatementPut,
    None,
    "One statement, under this id.",
    body="raw",
)
POST_CALIPER = Call(
    "ingest",
    "POST /caliper",
    "",
    requests.Reporting,
    replies.StatementReceipts,
    "An envelope, an event, or an array of either.",
    body="raw",
)
EXPORT_STUDENT = Call(
    "ingest",
    "GET /student",
    "Privacy.ExportStudent",
    requests.OfStudent,
    replies.Export,
    "Every event that is kept on a student, in every course.",
)
ERASE_STUDENT = Call(
    "ingest",
    "DELETE /student",
    "Privacy.EraseStudent",
    requests.Erasing,
    replies.Erasure,
    "Erase a student from every course, for good. Call again to see whether it is done.",
)
WITHDRAW = Call(
    "ingest",
    "POST /withdraw",
    "Privacy.Withdraw",
    requests.Withdrawing,
    replies.Withdrawal,
    "End one token or sign-in, and every console session that was opened with it.",
    body="json",
    scopes=("admin",),
)
PUBLISH_COURSE = Call(
    "ingest",
    "PUT /course",
    "Catalog.PublishCourse",
    requests.CourseChange,
    replies.Publication,
    "Publish a course file. Its parameters stay as they are.",
    body="file",
    scopes=("author",),
)
PREVIEW_COURSE = Call(
    "ingest",
    "POST /course/preview",
    "Catalog.PreviewCourse",
    requests.CourseFile,
    replies.Preview,
    "What publishing this file would do. It changes nothing.",
    body="file",
    scopes=("author",),
)
PUBLISH_MODEL = Call(
    "ingest",
    "PUT /model",
    "Catalog.PublishModel",
    requests.ModelChange,
    replies.Publication,
    "Publish a model file. For a course that exists, only its parameters are taken.",
    body="file",
    scopes=("author",),
)
GET_MODEL = Call(
    "ingest",
    "GET /model",
    "Catalog.GetModel",
    requests.ModelQuery,
    bytes,
    "The live course and its parameters, or else the priors, as a model file.",
    media_type="application/json",
)
RESET_MASTERY = Call(
    "ingest",
    "POST /reset-mastery",
    "Catalog.ResetMastery",
    requests.MasteryReset,
    replies.Publication,
    "A new parameter version, with mastery set from the pass mark and today's items.",
)
PUT_COHORT = Call(
    "ingest",
    "PUT /cohort",
    "Catalog.PutCohort",
    results.CohortChange,
    replies.Publication,
    "A new parameter version, with a reference cohort for percentiles under this name.",
    body="json",
    scopes=("author",),
)
RESEND_MASTERY = Call(
    "ingest",
    "POST /resend-mastery",
    "Catalog.ResendMastery",
    requests.OfCourse,
    replies.Publication,
    "Have every student's current verdicts put on the `mastery` topic again.",
)
PIN = Call(
    "ingest",
    "PUT /pin",
    "Catalog.Pin",
    requests.Pinning,
    replies.Publication,
    "A pinned course refuses every change, but for retiring an item.",
)
PUT_ITEM = Call(
    "ingest",
    "PUT /item",
    "Catalog.PutItem",
    requests.ItemChange,
    replies.Publication,
    "Add, change or retire one item, as a new version of its course.",
    body="json",
    scopes=("author",),
)
SET_STATE = Call(
    "ingest",
    "PUT /state",
    "Catalog.SetState",
    requests.StateChange,
    replies.Publication,
    "Close a course to answers, archive it, or open it again.",
)
DELETE_COURSE = Call(
    "ingest",
    "DELETE /course",
    "Catalog.DeleteCourse",
    requests.OfCourse,
    replies.Deletion,
    "Delete an archived course and its events, for good. Call again to see whether it is done.",
)
CLEAR_ARTIFACTS = Call(
    "ingest",
    "POST /clear-artifacts",
    "Catalog.ClearArtifacts",
    requests.Clearing,
    replies.Cleared,
    "List or delete the artifacts that nothing refers to, and that are over a day old.",
)
LIST_COURSES = Call(
    "ingest",
    "GET /courses",
    "Catalog.ListCourses",
    requests.CoursesQuery,
    replies.Courses,
    "The courses that the caller has any scope in.",
)
LIST_SET_ASIDE = Call(
    "ingest",
    "GET /set-aside",
    "Catalog.ListSetAside",
    requests.OfItem,
    replies.SetAsideAnswers,
    "The answers that came with no response before the item's key was corrected.",
)
GET_PROFILE = Call(
    "belief",
    "GET /profile",
    "Belief.GetProfile",
    queries.ProfileQuery,
    replies.Profile,
    "A student's whole tree, or one topic's slice of it.",
)
GET_PROFILES = Call(
    "belief",
    "POST /profiles",
    "Belief.GetProfiles",
    queries.ProfileQuery,
    replies.ProfileResult,
    "Many profiles at once.",
    body="each",
)
PREDICT_ITEM = Call(
    "belief",
    "GET /prediction",
    "Belief.PredictItem",
    queries.PredictionQuery,
    replies.Prediction,
    "The probability that the student would get an item wholly right.",
)
PREDICT_ITEMS = Call(
    "belief",
    "POST /predictions",
    "Belief.PredictItems",
    queries.PredictionQuery,
    replies.PredictionResult,
    "Many predictions at once.",
    body="each",
)
CHOOSE_NEXT_ITEM = Call(
    "belief",
    "POST /next-item",
    "Belief.ChooseNextItem",
    tutoring.NextItemQuery,
    tutoring.NextItem,
    "The item that would tell most, or a reason to stop. It changes nothing.",
    body="json",
)
CHOOSE_NEXT_ITEMS = Call(
    "belief",
    "POST /next-items",
    "Belief.ChooseNextItems",
    tutoring.NextItemQuery,
    tutoring.NextItemResult,
    "The next item of many tests at once.",
    body="each",
)
EXPLAIN = Call(
    "belief",
    "GET /explanation",
    "Belief.Explain",
    tutoring.AdviceQuery,
    tutoring.Explanation,
    "What moved a node's probability.",
)
RECOMMEND = Call(
    "belief",
    "GET /recommendations",
    "Belief.Recommend",
    tutoring.AdviceQuery,
    tutoring.Recommendations,
    "The student's gaps, with items to practise.",
)
LIST_GROUPS = Call(
    "belief",
    "GET /groups",
    "Classes.ListGroups",
    classes.GroupsQuery,
    classes.Groups,
    "The groups that the caller may read, with their sizes.",
)
GET_CLASS = Call(
    "belief",
    "GET /class",
    "Classes.GetClass",
    classes.ClassQuery,
    classes.ClassView,
    "Students by topic, and who needs help with each.",
)
LIST_JUDGING = Call(
    "belief",
    "GET /judging",
    "Classes.ListJudging",
    classes.JudgingQuery,
    classes.Judging,
    "Where a teacher's labels would tell most.",
)
ANALYSE_ITEMS = Call(
    "belief",
    "GET /analysis",
    "Classes.AnalyseItems",
    classes.GroupQuery,
    classes.Analysis,
    "The statistics of each item, and of the whole test.",
)
FIND_BIAS = Call(
    "belief",
    "GET /bias",
    "Classes.FindBias",
    classes.BiasQuery,
    classes.Bias,
    "Whether each item is harder for one group than for another, at equal scores.",
)
LIST_REGRADED = Call(
    "belief",
    "GET /regraded",
    "Classes.ListRegraded",
    classes.RegradingQuery,
    classes.Regrading,
    "The answers to an item whose scores have changed since a version of the course.",
)
GET_RESULT = Call(
    "belief",
    "GET /result",
    "Results.GetResult",
    results.ResultQuery,
    results.Result,
    "A student's verdicts, scores and percentiles, from all their evidence or from one attempt.",
)
GET_PROGRESS = Call(
    "belief",
    "GET /progress",
    "Results.GetProgress",
    results.ProgressQuery,
    results.Progress,
    "A student's verdicts and scores after each sitting.",
)
GET_SUMMARY = Call(
    "belief",
    "GET /summary",
    "Results.GetSummary",
    results.SummaryQuery,
    results.GroupSummary,
    "The verdicts and mean scores of a group of any size.",
)
GET_GROUP_PROGRESS = Call(
    "belief",
    "GET /group-progress",
    "Results.GetGroupProgress",
    results.GroupProgressQuery,
    results.GroupProgress,
    "A group's summary at the end of each period in which anyone answered.",
)
MEASURE_COHORT = Call(
    "belief",
    "GET /cohort",
    "Results.MeasureCohort",
    classes.GroupQuery,
    results.MeasuredCohort,
    "How a group's scaled scores are spread, to be kept as a reference cohort.",
)
PREDICT_PAPER = Call(
    "belief",
    "POST /paper-prediction",
    "Papers.PredictPaper",
    papers.PaperQuery,
    papers.PaperPrediction,
    "The marks that a student can expect on a paper, and their chance of passing.",
    body="json",
)
PREDICT_CLASS_PAPER = Call(
    "belief",
    "POST /class-prediction",
    "Papers.PredictClass",
    papers.ClassPaperQuery,
    papers.ClassPaperPrediction,
    "The marks that each student of a group can expect on a paper.",
    body="json",
)
MARK_PAPER = Call(
    "belief",
    "POST /paper-marks",
    "Papers.MarkPaper",
    papers.MarkingQuery,
    papers.PaperMarks,
    "The marks that a student's answers earn on a paper. It stores nothing.",
    body="json",
)
PREDICT_DIFFICULTY = Call(
    "difficulty",
    "POST /difficulty",
    "Difficulty.Predict",
    requests.Questions,
    items.Difficulties,
    "A result for each question, in order. One that cannot be read is refused alone.",
    body="items",
)
LIST_SUMMARIES = Call(
    "difficulty",
    "GET /summaries",
    "Difficulty.ListSummaries",
    requests.SummariesQuery,
    items.Summaries,
    "The summary of one chapter of the model's textbook, or of each.",
)
SUGGEST_POINTS = Call(
    "scoring",
    "POST /points",
    "Scoring.Suggest",
    requests.Paper,
    items.Suggestions,
    "With a `total`, the items are one paper, and their points sum to it.",
    body="items",
)
LIST_ITEMS = Call(
    "scoring",
    "GET /items",
    "Scoring.ListItems",
    requests.OfCourse,
    items.ItemEstimates,
    "Each item's difficulty, what that rests on, and its suggested points.",
)
ASSEMBLE_PAPERS = Call(
    "scoring",
    "POST /papers",
    "Scoring.AssemblePapers",
    papers.AssemblyQuery,
    papers.Assembly,
    "Parallel papers that meet a blueprint. It stores nothing.",
    body="json",
    scopes=("teach", "author"),
)
# Both are POST, so that no proxy logs a student's grades.
FORECAST_GRADES = Call(
    "forecast",
    "POST /forecast",
    "Forecast.Predict",
    grades.ForecastQuery,
    grades.Forecasts,
    "From a student's logged grades, from given ones, or from both.",
    body="json",
)
LIST_AT_RISK = Call(
    "forecast",
    "POST /at-risk",
    "Forecast.ListAtRisk",
    grades.RiskQuery,
    grades.Risks,
    "The students who are likeliest to fall short in a coming course.",
    body="json",
)
START_JOB = Call(
    "training",
    "POST /jobs",
    "Training.StartJob",
    jobs.JobRequest,
    jobs.Job,
    "Returns at once. Asking again under the same id starts nothing.",
    body="json",
)
LIST_JOBS = Call(
    "training",
    "GET /jobs",
    "Training.ListJobs",
    requests.JobsQuery,
    jobs.Jobs,
    "Newest first.",
)
GET_JOB = Call(
    "training",
    "GET /job",
    "Training.GetJob",
    requests.OfJob,
    jobs.Job,
    "A job's latest state.",
)
CANCEL_JOB = Call(
    "training",
    "DELETE /job",
    "Training.CancelJob",
    requests.OfJob,
    jobs.Job,
    "Cancel a job that is not over.",
)
LIST_VERSIONS = Call(
    "training",
    "GET /versions",
    "Registry.ListVersions",
    requests.VersionsQuery,
    versions.ModelVersions,
    "The versions of one model, or of all.",
)
ADD_VERSION = Call(
    "training",
    "PUT /version",
    "Registry.AddVersion",
    requests.NewVersion,
    versions.ModelVersion,
    "Take a difficulty, points or forecast model that was trained elsewhere.",
    body="file",
    scopes=("author",),
    file_bytes=limits.UPLOAD_BYTES,
)
ADD_TABLE = Call(
    "training",
    "PUT /table",
    "Registry.AddTable",
    requests.NewTable,
    jobs.StoredTable,
    "Keep a table of questions, for a difficulty or points job to train on.",
    body="file",
    scopes=("author",),
)
GET_VERSION_FILE = Call(
    "training",
    "GET /version",
    "Registry.GetVersionFile",
    requests.OfVersion,
    bytes,
    "A version's file.",
)
ACTIVATE = Call(
    "training",
    "POST /activate",
    "Registry.Activate",
    requests.OfVersion,
    versions.ModelVersion,
    "Make a version live, whatever its measures say, unless its course is pinned.",
)
ROLL_BACK = Call(
    "training",
    "POST /roll-back",
    "Registry.RollBack",
    requests.RollBack,
    versions.ModelVersion,
    "With the live version as `replaces`, a repeat is refused and does not go further back.",
)

EVERY_CALL = {name: call for name, call in dict(globals()).items() if isinstance(call, Call)}
