# Writes clinical.json: Rscript clinical.R
suppressMessages({library(survival); library(cmprsk)})
set.seed(1)

# Group d has no event of interest. With ties, times are whole numbers.
cohort <- function(tied, n = 160) {
  group <- sample(c("a", "b", "c", "d"), n, TRUE, c(0.3, 0.3, 0.25, 0.15))
  treated <- rbinom(n, 1, 0.5)
  wait <- rexp(n, c(a = 0.1, b = 0.2, c = 0.3, d = 0.1)[group] * 0.6^treated)
  entry <- runif(n, -2, 5)
  entry <- pmax(if (tied) floor(entry) else round(entry, 5), 0)
  time <- round(entry + if (tied) ceiling(wait) else wait, 5)
  status <- sample(0:2, n, TRUE, c(0.2, 0.55, 0.25))
  status[group == "d" & status == 1] <- 2
  data.frame(group, treated, entry, time, status, size = round(rnorm(n, treated, 1 + treated), 2))
}
times <- c(2, 4, 6, 9)

ratio <- function(fit) unname(exp(c(coef(fit), confint.default(fit))))
answers <- function(d) {
  pair <- d[d$group %in% c("b", "d"), ]
  gray <- function(d) cuminc(d$time, d$status, d$group)$Tests[1, "stat"]
  # The exact partial likelihood's score test has the log-rank test's variance at ties.
  score <- function(d) {
    at <- sort(unique(d$time[d$status == 1]))
    sets <- do.call(rbind, lapply(at, function(t) {
      r <- d[d$entry < t & d$time >= t, ]
      data.frame(set = t, group = r$group, case = r$time == t & r$status == 1)
    }))
    coxph(Surv(rep(1, nrow(sets)), case) ~ group + strata(set), sets, ties = "exact", iter.max = 0)$score
  }
  curves <- timepoints(cuminc(d$time, d$status, d$group), times)
  list(
    data = d,
    gray = gray(d), gray_pair = gray(pair), score = score(d), score_pair = score(pair),
    breslow = coxph(Surv(entry, time, status == 1) ~ group, d, ties = "breslow", iter.max = 0)$score,
    cause_specific = survdiff(Surv(time, status == 1) ~ group, d)$chisq,
    concordance = concordance(Surv(entry, time, status == 1) ~ size, d, reverse = TRUE)$concordance,
    groups = lapply(split(d, d$group), function(g) {
      name <- g$group[1]
      km <- summary(survfit(Surv(entry, time, status == 1) ~ 1, g), times, extend = TRUE)
      states <- survfit(Surv(entry, time, factor(status, 0:2)) ~ 1, g, id = seq_len(nrow(g)))
      list(
        survival = km$surv, low = km$lower, high = km$upper,
        incidence_with_entry = summary(states, times, extend = TRUE)$pstate[, 2],
        incidence = unname(curves$est[paste(name, 1), ]),
        variance = unname(curves$var[paste(name, 1), ]),
        competing = unname(curves$est[paste(name, 2), ]),
        hazard_ratio = ratio(coxph(Surv(time, status > 0) ~ treated, g)),
        hazard_ratio_with_entry = ratio(coxph(Surv(entry, time, status > 0) ~ treated, g)),
        odds_ratio = ratio(glm(size > 0.3 ~ treated, binomial, g, epsilon = 1e-14))[c(2, 4, 6)],
        mean_difference = with(t.test(size ~ I(1 - treated), g), c(-diff(unname(estimate)), conf.int))
      )
    })
  )
}
result <- list(times = times, tied = answers(cohort(TRUE)), untied = answers(cohort(FALSE)))
jsonlite::write_json(result, "clinical.json", dataframe = "columns", auto_unbox = TRUE, digits = NA, na = "null")
