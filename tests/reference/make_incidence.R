# Writes incidence.json: R's weighted cumulative incidence, with ties, for the data that the test builds alike.
library(survival)
library(jsonlite)
i <- 1:500
d <- data.frame(time = (i * 37) %% 41 + 1, ending = factor((i * i + i %/% 7) %% 3), weight = 1 + (i %% 5) / 4)
fit <- survfit(Surv(time, ending) ~ 1, d, weights = weight)
at <- c(1, 7.5, 20, 33, 41)
cat(toJSON(list(at = at, incidence = summary(fit, times = at)$pstate[, 2]), digits = 12), "\n")
