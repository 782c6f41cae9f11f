# Writes rpart.json.
# Run from the project root: Rscript tests/reference/rpart.R
library(rpart)
library(survival)
set.seed(1)

n <- 400
noisy <- function(x) x + rnorm(n, sd = 0.7)
letters_of <- function(x, k) factor(sample(letters[1:k])[cut(rank(x)^1.3, k, labels = FALSE)])
u <- rnorm(n)
v <- rnorm(n)
full <- data.frame(a = round(noisy(u), 4), b = round(-noisy(u), 4), c = round(noisy(v), 4),
                   f = letters_of(noisy(u), 5), g = letters_of(noisy(v), 6),
                   h = letters_of(noisy(u + v), 4))
gaps <- as.data.frame(lapply(full, function(x) replace(x, runif(n) < 0.12, NA)))
# rpart leaves out rows without any predictor.
stopifnot(all(rowSums(!is.na(gaps)) > 0))
time <- ceiling(100 * rexp(n, exp(0.8 * (u + v))))
end <- ceiling(100 * rexp(n, 0.4))
outcomes <- data.frame(two = as.integer(noisy(u + v) > 0),
                       three = max.col(cbind(noisy(u), noisy(v), noisy(0))),
                       number = round(noisy(u + v), 4),
                       time = pmin(time, end), event = as.integer(time <= end))
new <- as.data.frame(lapply(full[1:150, ], function(x) replace(x, runif(150) < 0.4, NA)))
tables <- list(categories = full[4:6], full = full, gaps = gaps)

case <- function(table, outcome) {
  X <- tables[[table]]
  y <- if (outcome == "time") Surv(outcomes$time, outcomes$event) else outcomes[[outcome]]
  method <- switch(outcome, time = "exp", number = "anova", "class")
  fit <- rpart(y ~ ., X, method = method, cp = -1, xval = 0, maxdepth = 3, minsplit = 40,
               minbucket = 15, maxcompete = 0)
  frame <- fit$frame
  inner <- frame[frame$var != "<leaf>", ]
  first <- cumsum(c(1, 1 + inner$nsurrogate))
  splits <- lapply(seq_len(nrow(inner)), function(k) {
    others <- fit$splits[first[k] + seq_len(inner$nsurrogate[k]), , drop = FALSE]
    # For a numeric outcome, rpart gives the improvement as a share of the node's sum of squares.
    list(n = inner$n[k], predictor = as.character(inner$var[k]),
         improvement = fit$splits[first[k], "improve"] * if (method == "anova") inner$dev[k] else 1,
         surrogates = I(as.character(rownames(others))), agreement = I(others[, "improve"]),
         cuts = I(ifelse(abs(others[, "ncat"]) == 1, others[, "index"], NA)))
  })
  fit$frame$yval <- seq_len(nrow(frame))
  pruned <- rpart(y ~ ., X, method = method, cp = 0, xval = 0, maxdepth = 3, minsplit = 40,
                  minbucket = 15)
  list(table = table, outcome = outcome, splits = splits, leaf = unname(fit$where),
       new_node = unname(predict(fit, new, type = "vector")), root_risk = frame$dev[1],
       cp = I(unname(pruned$cptable[, "CP"])), risk = I(unname(pruned$cptable[, "rel error"])))
}

grid <- expand.grid(table = names(tables), outcome = c("two", "three", "number", "time"),
                    stringsAsFactors = FALSE)
exposure <- rpart:::rpart.exp(Surv(outcomes$time, outcomes$event), NULL, wt = rep(1, n))$y[, 1]
result <- list(version = as.character(packageVersion("rpart")), full = full, gaps = gaps, new = new,
               outcomes = outcomes, exposure = unname(exposure),
               cases = unname(Map(case, grid$table, grid$outcome)))
jsonlite::write_json(result, "tests/reference/rpart.json", auto_unbox = TRUE, digits = I(12),
                     na = "null", dataframe = "columns")
