from console.jobs import job
from console.reports import capacity_summary, usage

job("moorage.sample_usage", every=usage.SAMPLE_EVERY.total_seconds())(usage.take_samples)
job("moorage.store_capacity", every=usage.SAMPLE_EVERY.total_seconds())(capacity_summary.store_summaries)
job("moorage.thin_usage", every=3600)(usage.thin_samples)
