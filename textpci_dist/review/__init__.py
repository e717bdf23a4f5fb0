"""The chart review: whose charts are read, what the reviewers wrote, and how that corrects an estimate."""
