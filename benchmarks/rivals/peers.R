# Call a table of counts with one of the R peers, at its defaults: Rscript peers.R PEER COUNTS
arguments <- commandArgs(trailingOnly = TRUE)
counts <- t(as.matrix(read.csv(arguments[2], row.names = 1, check.names = FALSE)))

normalised <- function() {
  pool <- Seurat::CreateSeuratObject(counts, assay = "HTO")
  Seurat::NormalizeData(pool, normalization.method = "CLR", verbose = FALSE)
}

calls <- switch(arguments[1],
  HTODemux = Seurat::HTODemux(normalised(), verbose = FALSE)[["hash.ID"]],
  MULTIseqDemux = Seurat::MULTIseqDemux(normalised(), verbose = FALSE)[["MULTI_ID"]],
  hashedDrops = as.data.frame(DropletUtils::hashedDrops(counts))[c("Best", "Doublet", "Confident")],
  stop("Unknown peer: ", arguments[1])
)
write.csv(calls, "calls.csv")
