# Writes gains.json. Run from the project root: Rscript tests/reference/gains.R
suppressMessages(library(survey))
d <- read.csv("data/nhanes.csv")
# The rule is "high cholesterol from age 40", and a miss costs 9 false alarms.
older <- d$agecat %in% c("(39,59]", "(59,Inf]")
d$loss <- ifelse(older, 1 - d$HI_CHOL, 9 * d$HI_CHOL)
d$older <- older
risk <- function(design) {
  found <- svymean(~loss, design, na.rm = TRUE)
  c(unname(coef(found)), SE(found))
}
clustered <- svydesign(~SDMVPSU, strata = ~SDMVSTRA, weights = ~WTMEC2YR, nest = TRUE, data = d)
answers <- list(
  clustered = risk(clustered),
  stratified = risk(svydesign(~1, strata = ~SDMVSTRA, weights = ~WTMEC2YR, data = d)),
  table = unname(unclass(svytable(~ HI_CHOL + older, clustered)))
)
jsonlite::write_json(answers, "tests/reference/gains.json", digits = NA, pretty = TRUE)
