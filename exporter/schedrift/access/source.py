from schedrift.sources.source import ReportRequest

Wish = ReportRequest
