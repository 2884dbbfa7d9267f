"""The kinds of job, by the name that a job's row holds."""

from evalcore.jobs import (
    audit_jobs,
    category_jobs,
    check_jobs,
    model_jobs,
    run_jobs,
    scan_job,
    set_jobs,
    source_jobs,
)
from evalcore.jobs.spec import JobSpec

JOB_KINDS: dict[str, type[JobSpec]] = {
    spec.kind: spec
    for spec in (
        *(set_jobs.ImportJob, set_jobs.TopicsJob, set_jobs.ProposalJob),
        *(set_jobs.FirstCasesJob, set_jobs.DraftJob, set_jobs.VariationJob),
        *(source_jobs.PullJob, source_jobs.RefreshJob, source_jobs.PushJob),
        *(category_jobs.FilingJob, category_jobs.CategoryDraftJob, category_jobs.SuggestionJob),
        *(check_jobs.SuggestChecksJob, check_jobs.StrengthJob, scan_job.ScanJob),
        model_jobs.ModelTestJob,
        *(run_jobs.RunJob, run_jobs.ResumeJob, run_jobs.RescoreJob, run_jobs.HoldoutJob),
        *(audit_jobs.SecondJudgeJob, audit_jobs.TryoutJob),
        *(audit_jobs.BlindSpotJob, audit_jobs.PairsJob),
    )
}
