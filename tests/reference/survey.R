# Writes survey.json, and api.csv beside it. From the project root: Rscript tests/reference/survey.R
# The stored answers are from survey 4.5 and survival 3.8-12.
#
# api.csv holds columns of the samples apistrat and apiclus2 of Thomas Lumley's survey package
# (GPL-2 or GPL-3): the Academic Performance Index of California schools in 1999 and 2000, from the
# California Department of Education. `time` and `event` are made up from them, without ties.
library(survey)
options(survey.lonely.psu = "adjust")
data(api)

columns <- c("dnum", "stype", "pw", "api00", "awards", "sch.wide")
from_sample <- function(d, name) {
  data.frame(
    sample = name, d[columns],
    meals = cut(d$meals, c(-1, 20, 50, 100), c("few", "some", "most")),
    band = cut(d$api00, c(0, 550, 650, 780, 1000), c("a", "b", "c", "d")),
    region = ifelse(d$dnum == min(d$dnum), 9, d$dnum %% 3),
    copies = 1 + d$snum %% 3,
    time = rank(d$api99, ties.method = "first"), event = as.integer(d$snum %% 4 > 0)
  )
}
write.csv(rbind(from_sample(apistrat, "strat"), from_sample(apiclus2, "clus2")),
          "tests/reference/api.csv", row.names = FALSE)
api <- read.csv("tests/reference/api.csv")
nhanes <- read.csv("data/nhanes.csv")
nhanes$time <- rank(nhanes$WTMEC2YR %% 7 + nhanes$race, ties.method = "first")
nhanes$event <- as.integer(seq_len(nrow(nhanes)) %% 3 > 0)
tables <- list(nhanes = nhanes, strat = api[api$sample == "strat", ], clus2 = api[api$sample == "clus2", ])

shares <- function(d, y, x) {
  test <- svychisq(reformulate(c(y, x)), d)
  means <- svymean(reformulate(sprintf("factor(%s)", y)), d, deff = "replace")
  limits <- sapply(sort(unique(d$variables[[y]])), function(level) {
    as.vector(confint(svyciprop(~own, update(d, own = d$variables[[y]] == level), method = "xlogit")))
  })
  list(statistic = unname(test$statistic), df = unname(test$parameter[1]), p = unname(test$p.value),
       estimate = unname(coef(means)), se = unname(SE(means)), deff = unname(deff(means)),
       low = limits[1, ], high = limits[2, ])
}

means <- function(d, y, x) {
  test <- regTermTest(svyglm(reformulate("group", y), d), ~group, df = degf(d))
  mean <- svymean(reformulate(y), d, deff = "replace")
  limits <- confint(mean, df = degf(d))
  list(statistic = c(test$Ftest), df = test$df, p = c(test$p), estimate = unname(coef(mean)),
       se = c(SE(mean)), deff = c(deff(mean)), low = limits[1], high = limits[2])
}

# survfit gives each row's influence on the curve, and svytotal the variance of their sum.
curves <- function(d, y, x) {
  rows <- d$variables
  rows$w <- weights(d)
  fit <- survfit(Surv(time, event) ~ 1, rows, weights = w, id = seq_along(w), influence = TRUE)
  at <- round(length(fit$time) * c(0.2, 0.5, 0.9))
  horizon <- fit$time[at[3]] + 0.5
  widths <- diff(pmin(c(fit$time, Inf), horizon))
  influence <- fit$influence.surv / rows$w # it comes weighted
  errors <- SE(svytotal(cbind(influence[, at], influence %*% widths), d))
  statistic <- if (anyDuplicated(rows$time)) NA else svylogrank(Surv(time, event) ~ group, d)[[2]][[1]]
  list(statistic = statistic, times = fit$time[at], survival = fit$surv[at],
       se = unname(errors[1:3]), horizon = horizon,
       restricted_mean = fit$time[1] + sum(fit$surv * widths), restricted_mean_se = unname(errors[4]))
}

# `within` names a column and the value that defines the node.
answer <- function(kind, table, y, x, design, within = NULL) {
  rows <- tables[[table]]
  if (!is.null(design$freq_weight)) rows <- rows[rep(seq_len(nrow(rows)), rows[[design$freq_weight]]), ]
  rows$group <- factor(rows[[x]])
  term <- function(name) if (!is.null(name)) reformulate(name)
  d <- svydesign(ids = reformulate(c(design$cluster, "1")[1]), strata = term(design$strata),
                 weights = term(design$survey_weight), data = rows, nest = TRUE)
  keep <- !is.na(rows[[y]])
  if (!is.null(within)) keep <- keep & rows[[within[[1]]]] == within[[2]]
  d <- d[keep, ]
  c(list(kind = kind, table = table, y = y, x = x, design = design, within = I(as.list(within)),
         n = sum(keep), population = sum(weights(d)), design_df = degf(d),
         least_df = min(sapply(unique(d$variables$group), function(g) degf(d[d$variables$group == g, ])))),
    get(kind)(d, y, x))
}

full <- list(survey_weight = "WTMEC2YR", strata = "SDMVSTRA", cluster = "SDMVPSU")
cases <- list()
for (within in list(NULL, list("RIAGENDR", 2))) {
  cases <- c(cases, list(
    answer("shares", "nhanes", "HI_CHOL", "race", full, within),
    answer("shares", "nhanes", "race", "agecat", full, within),
    answer("means", "nhanes", "HI_CHOL", "agecat", full, within)
  ))
}
cases <- c(cases, list(answer("curves", "nhanes", "time", "RIAGENDR", full, list("agecat", "(59,Inf]"))))
designs <- list(
  list("strat", list(survey_weight = "pw")),
  list("strat", list(survey_weight = "pw", strata = "stype")),
  list("strat", list(survey_weight = "pw", strata = "stype", freq_weight = "copies")),
  list("clus2", list(survey_weight = "pw", cluster = "dnum")),
  list("clus2", list(survey_weight = "pw", cluster = "dnum", freq_weight = "copies")),
  list("clus2", list(survey_weight = "pw", cluster = "dnum", strata = "region")) # one is lonely
)
for (design in designs) for (within in list(NULL, list("awards", "Yes"))) {
  cases <- c(cases, list(
    answer("shares", design[[1]], "band", "meals", design[[2]], within), # has empty cells
    answer("means", design[[1]], "api00", "meals", design[[2]], within),
    answer("curves", design[[1]], "time", "meals", design[[2]], within)
  ))
}
lines <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = I(12), na = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "tests/reference/survey.json")
