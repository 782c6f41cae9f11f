# Writes the tables that R packages publish. From the project's root: Rscript data/export.R

export <- function(table, name) {
  write.csv(table, file.path("data", name), row.names = FALSE, na = "")
}

titanic <- carData::TitanicSurvival
export(data.frame(name = rownames(titanic), titanic), "titanic.csv")

export(survival::lung, "lung.csv")

# Follow-up ends at the first event. Progression wins a tie with death in the same month.
mgus2 <- survival::mgus2
mgus2$time <- with(mgus2, ifelse(pstat == 1, ptime, futime))
mgus2$cause <- with(mgus2, ifelse(pstat == 1, "progression", ifelse(death == 1, "death", "censored")))
export(mgus2[setdiff(names(mgus2), c("ptime", "pstat", "futime", "death"))], "mgus2.csv")

data(nhanes, package = "survey")
export(nhanes, "nhanes.csv")
