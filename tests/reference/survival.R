# Writes survfit.json, survdiff.json, maxstat.json and concordance.json.
# Run from the project root: Rscript tests/reference/survival.R
# The stored answers are from survival 3.8-12 and maxstat 0.7-26.
library(survival)

# One case a line. I() keeps a vector of length one a list.
store <- function(cases, name) {
  lines <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = I(15), na = "null")
  writeLines(c("[", paste(lines, collapse = ",\n"), "]"), file.path("tests/reference", name))
}

curve_case <- function(name, time, event, counts = rep(1, length(time)), level = 0.95) {
  fit <- survfit(Surv(rep(time, counts), rep(event, counts)) ~ 1, conf.int = level)
  last <- max(fit$time)
  some <- fit$time[unique(round(seq(1, length(fit$time), length.out = 12)))]
  times <- sort(unique(c(0, some, some + 0.25, 2 * last)))
  at <- summary(fit, times = times, extend = TRUE)
  horizons <- c(min(fit$time), (min(fit$time) + last) / 2, last, 1.5 * last)
  printed <- sapply(horizons, function(h) summary(fit, rmean = h)$table)
  q <- c(0.1, 0.25, 0.5, 0.75)
  list(
    name = name, time = I(time), event = I(event), counts = I(counts), level = level,
    times = I(times), at_risk = I(at$n.risk), survival = I(at$surv),
    low = I(at$lower), high = I(at$upper), cumulative_hazard = I(at$cumhaz),
    horizons = horizons, restricted_means = t(printed[c("rmean", "se(rmean)"), ]),
    printed_median = unname(tail(printed[, 1], 3)),
    q = q, quantiles = unname(do.call(cbind, quantile(fit, q)))
  )
}

random_curve_case <- function(i) {
  n <- sample(c(4, 8, 20, 60), 1)
  time <- if (i %% 2) sample(0:8, n, TRUE) else round(rexp(n, 0.1), 2)
  counts <- if (i %% 3) rep(1, n) else sample(0:5, n, TRUE)
  event <- rbinom(n, 1, runif(1, 0.3, 1))
  curve_case(paste("random", i), time, event, counts, sample(c(0.8, 0.95, 0.99), 1))
}

lung <- read.csv("data/lung.csv")
gbsg2 <- read.csv("data/gbsg2.csv")
set.seed(1)
store(c(list(
  curve_case("lung", lung$time, lung$status - 1),
  curve_case("gbsg2", gbsg2$time, gbsg2$cens),
  curve_case("uncensored", 1:6, rep(1, 6)),
  curve_case("no events", 1:4, rep(0, 4)),
  curve_case("one event", 3, 1),
  curve_case("one time", rep(2, 5), c(1, 1, 1, 0, 0)),
  curve_case("time zero", c(0, 0, 0, 1, 2, 5), c(1, 1, 0, 1, 0, 1)),
  curve_case("half at time zero", c(0, 0, 4, 6), rep(1, 4)),
  curve_case("censored while at one half", c(1, 2, 3, 9), c(1, 1, 0, 1)),
  curve_case("ends at one half", c(1, 2, 5, 8), c(1, 1, 0, 0)),
  curve_case("upper limit rises again", 1:5, c(1, 1, 0, 1, 0), c(65, 5, 28, 1, 1)),
  curve_case("last row has no cases", 1:4, c(1, 0, 1, 1), c(2, 1, 3, 0))
), lapply(1:24, random_curve_case)), "survfit.json")

logrank_case <- function(i) {
  k <- 2 + i %% 5
  n <- sample(25:60, 1)
  group <- sample(rep_len(0:(k - 1), n))
  time <- rank(rexp(n, exp(0.3 * group)))
  event <- rbinom(n, 1, 0.7)
  kind <- i %% 6
  if (kind > 0) time <- ceiling(time / n * if (kind == 1) 3 else 12)
  if (kind == 2) event[group == 1] <- 0
  if (kind == 3) {
    # A group wholly censored before the first event costs a degree of freedom.
    early <- group == i %% k
    time[early] <- 0.5
    event[early] <- 0
  }
  if (kind == 4) time <- time - 1
  if (kind == 5) event[] <- 1
  test <- survdiff(Surv(time, event) ~ group)
  list(time = time, event = event, group = group, chisq = test$chisq, df = sum(test$exp > 0) - 1)
}
set.seed(2)
store(lapply(1:30, logrank_case), "survdiff.json")

cuts <- list(
  list(40, 20), list(30, c(10, 20)), list(60, 15:45), list(200, c(15, 16, 40, 41, 42, 120, 185)),
  list(1000, seq(100, 900, 100)), list(300, 1:299), list(1e6, c(15, 1000, 5e5, 500001, 999985))
)
store(unlist(lapply(cuts, function(cut) {
  lapply(c(1.5, 2, 2.5, 3, 4, 5), function(b) {
    p <- maxstat::pLausen94(b, cut[[1]], m = cut[[2]])
    list(n = as.integer(cut[[1]]), left_sizes = I(as.integer(cut[[2]])), b = b, p = p)
  })
}), recursive = FALSE), "maxstat.json")

concordance_case <- function(distinct) {
  time <- sample(0:distinct, 50, TRUE)
  event <- rbinom(50, 1, 0.6)
  risk <- sample(distinct, 50, TRUE) - time
  counts <- sample(0:4, 50, TRUE)
  rows <- data.frame(time, event, risk)[rep(1:50, counts), ]
  fit <- concordance(Surv(time, event) ~ risk, rows, reverse = TRUE)
  list(time = time, event = event, risk = risk, counts = counts, concordance = fit$concordance)
}
set.seed(3)
store(lapply(c(2, 5, 20, 1000), concordance_case), "concordance.json")
