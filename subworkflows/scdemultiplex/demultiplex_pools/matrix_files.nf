// The few files of a counter's output that the command reads. The cloud copies a staged folder whole, BAM and all.
// The order of choice is that of the command's inputs/formats/run_folders.py, and a test holds the two together.

include { commonFolder; isMultiplexed; outsAround; sampleFolders } from './cellranger'
include { entriesOf                                              } from './staging'

def isMatrixFolder(path) {
    return entriesOf(path).any { entry -> entry.name ==~ /(?i).*[.]mtx([.]gz|[.]bz2)?/ }
}

def firstMatrix(folder, names) {
    return names.findResult { name ->
        def h5 = folder.resolve("${name}.h5")
        h5.isFile() ? h5 : isMatrixFolder(folder.resolve(name)) ? folder.resolve(name) : null
    }
}

// Where cellranger multi lists the called cells, and says which lane or Flex barcode each is from.
def runRecords(outs, prefix) {
    return ['assignment_confidence_table.csv', 'cells_per_tag.json'].findResults { name ->
        ['multi/multiplexing_analysis/', 'multiplexing_analysis/', ''].collect { folder -> outs.resolve(folder + prefix + name) }.find { path -> path.isFile() }
    }
}

// A matrix with the records of its run. GEO gives all of a run's files one prefix.
def withRecords(matrix) {
    def outs = outsAround(matrix)
    return [matrix] + (outs == null ? [] : runRecords(outs, matrix.name.replaceFirst('(sample_)?(raw_|filtered_)?feature_bc_matrix.*', '')))
}

def matrixOfRun(outs, allDroplets) {
    def raw = firstMatrix(outs, ['raw_feature_bc_matrix', 'multi/count/raw_feature_bc_matrix', 'count/raw_feature_bc_matrix', 'counts_unfiltered', 'raw'])
    def called = firstMatrix(outs, ['filtered_feature_bc_matrix', 'count/filtered_feature_bc_matrix', 'counts_filtered', 'filtered', 'umi_count', 'alevin', 'af_quant/alevin'])
    def samples = isMultiplexed(outs) ? [] : sampleFolders(outs)
    def ofSample = ['count/', ''].collectMany { folder -> ["${folder}sample_filtered_feature_bc_matrix", "${folder}sample_feature_bc_matrix"] }
    return (allDroplets ? raw : null) ?: called ?: (samples ? firstMatrix(samples.first(), ofSample) : null) ?: raw
}

def filesInFolder(folder, allDroplets) {
    def matrix = matrixOfRun(folder, allDroplets)
    if (matrix) {
        return withRecords(matrix)
    }
    def entries = entriesOf(folder)
    // A matrix's own folder stays whole, as its name can say that it holds every droplet.
    if (isMatrixFolder(folder) && !entries.any { entry -> entry.isDirectory() || entry.name =~ /[.](bam|cram|fastq|fq)\b/ }) {
        return withRecords(folder)
    }
    def matrices = entries.findAll { entry -> entry.name =~ /(?i)[.](mtx([.]gz|[.]bz2)?|h5|h5ad|h5mu)\z/ && !entry.name.contains('molecule_info') }
    if (matrices) {
        def lists = entries.findAll { entry -> entry.name =~ /(?i)(barcodes|features|genes|_rows|_cols).*[.](tsv|txt)([.]gz|[.]bz2)?\z/ }
        return matrices.collectMany { path -> withRecords(path) }.unique { path -> path.name } + (isMatrixFolder(folder) ? lists : [])
    }
    def folders = entries.findAll { entry -> entry.isDirectory() }
    def starsolo = folders.findAll { entry -> entry.name ==~ /Gene(Full(_Ex50pAS|_ExonOverIntron)?)?/ }.take(1)
    def inner = folders.findAll { entry -> entry.name ==~ /outs|.*Solo[.]out/ } ?: starsolo ?: folders
    // Any other layout goes to the command whole, which reads it or says what is missing.
    return inner.size() == 1 ? filesInFolder(inner.first(), allDroplets) : [folder]
}

// A list of files to stage side by side. `source` is a file, a folder, the flat list of files that a Cell Ranger module
// emits, or []. `allDroplets` prefers the raw matrix, for a list of cells that may differ from the run's.
def matrixFiles(source, allDroplets) {
    def path = source instanceof Collection && source ? commonFolder(source) : source
    return path == [] ? [] : path.isDirectory() ? filesInFolder(path, allDroplets) : withRecords(path)
}
