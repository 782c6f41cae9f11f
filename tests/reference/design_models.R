# Writes design_models.json. Run from the project root: Rscript tests/reference/design_models.R
suppressMessages(library(survey))
d <- read.csv("data/nhanes.csv")
d$female <- d$RIAGENDR == 2
d$older <- d$agecat %in% c("(39,59]", "(59,Inf]")
d <- d[!is.na(d$HI_CHOL), ]
design <- svydesign(~SDMVPSU, strata = ~SDMVSTRA, weights = ~WTMEC2YR, nest = TRUE, data = d)
product <- function(fit) unname(c(tail(coef(fit), 1), tail(sqrt(diag(vcov(fit))), 1)))
# The code of race stands in for a time with many ties.
answers <- list(
  numbers = product(svyglm(HI_CHOL ~ female * older, design)),
  classes = product(svyglm(HI_CHOL ~ female * older, design, family = quasibinomial())),
  survival = product(svycoxph(Surv(race, HI_CHOL) ~ female * older, design))
)
jsonlite::write_json(answers, "tests/reference/design_models.json", digits = NA, pretty = TRUE)
