// From a pool's results to its samples.

include { poolId } from './names'

def readJson(path) {
    return new groovy.json.JsonSlurper().parseText(path.getText('UTF-8'))
}

def poolName(meta) {
    return meta.containsKey('pool') ? meta.pool : meta.id
}

// Nextflow shows nothing that a successful task printed.
def logWarnings(meta, json) {
    def summary = readJson(json)
    summary.warnings?.each { warning -> log.warn("${poolName(meta)}: ${warning}") }
    if (summary.left_out?.barcodes && !summary.left_out.expected) {
        log.warn("${poolName(meta)}: ${summary.left_out.barcodes} cells of the RNA matrix have no call, and are in no sample's matrix.")
    }
}

def samplesOf(meta, folder, json) {
    return readJson(json).samples.collect { sample ->
        def list = folder.resolve(sample.file.tokenize('/').last())
        def id = "${poolId(meta.id)}__${list.baseName}".toString()
        [meta: meta + [id: id, pool: poolName(meta), sample: sample.name], barcodes: list, summary: sample, poolId: poolId(meta.id)]
    }
}

def matricesOf(samples, folder, json) {
    def metas = samples.collectEntries { sample -> [sample.meta.sample, sample.meta] }
    return readJson(json).matrices
        .findAll { matrix -> matrix.classification == 'Singlet' }
        .collect { matrix -> [metas[matrix.name], folder.resolve(matrix.file.tokenize('/').last())] }
}

// A leading apostrophe keeps a spreadsheet from taking a name for a formula.
def csvCell(value) {
    def text = value == null ? '' : value.toString().replaceFirst(/^(?=[=+@-])/, "'")
    return text.find(/[",\r\n]/) ? '"' + text.replace('"', '""') + '"' : text
}

def sampleTable(samples) {
    def rows = samples
        .toSorted { sample -> sample.poolId }
        .collect { sample ->
            def facts = sample.summary
            [sample.meta.pool, sample.meta.sample, sample.meta.id, facts.tags?.join(';'), facts.cells, facts.status, facts.purity, "${sample.poolId}/${facts.file}"]
        }
    def header = ['pool', 'sample', 'id', 'tags', 'cells', 'status', 'purity', 'barcodes']
    return ([header] + rows).collect { row -> row.collect { value -> csvCell(value) }.join(',') + '\n' }.join('')
}
