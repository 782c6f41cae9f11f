# Writes leaf_hazards.json: Rscript tests/reference/leaf_hazards.R, from the project's root.
library(survival)
set.seed(4)
n <- 300
leaf <- sample(0:4, n, replace = TRUE)
entry <- sample(0:3, n, replace = TRUE)
time <- entry + ceiling(rexp(n, 0.1 * c(1, 2, 0.5, 4, 1.2)[leaf + 1]))
status <- sample(0:2, n, replace = TRUE, prob = c(0.2, 0.6, 0.2))
count <- sample(1:3, n, replace = TRUE)
data <- data.frame(leaf, entry, time, status, count)

ratios <- function(formula, rows) {
  fit <- coxph(formula, rows, control = coxph.control(eps = 1e-11))
  unname(summary(fit)$conf.int[, c(1, 3, 4)])
}
result <- list(
  data = data,
  tied = ratios(Surv(time, status == 1) ~ factor(leaf), data),
  entry = ratios(Surv(entry, time, status == 1) ~ factor(leaf), data),
  counts = ratios(Surv(time, status == 1) ~ factor(leaf), data[rep(1:n, count), ])
)
jsonlite::write_json(result, "tests/reference/leaf_hazards.json", dataframe = "columns", digits = NA)
