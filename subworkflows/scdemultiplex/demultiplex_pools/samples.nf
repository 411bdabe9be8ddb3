// From a pool's results to its samples.

include { readJson         } from './json'
include { poolId; poolName } from './names'

def samplesOf(meta, folder, json) {
    return readJson(json).samples.collect { sample ->
        def list = folder.resolve(sample.file.tokenize('/').last())
        def facts = (sample.metadata ?: [:]) + sample.subMap(['donor', 'expected_cells']).findAll { _key, value -> value != null }
        // The summary has 300.0 for 300.
        if (facts.expected_cells != null && facts.expected_cells == facts.expected_cells.intValue()) {
            facts.expected_cells = facts.expected_cells.intValue()
        }
        def names = [id: "${poolId(meta.id)}__${list.baseName}".toString(), pool: poolName(meta), sample: sample.name]
        [meta + facts + names, list]
    }
}

def matricesOf(samples, folder, json) {
    def metas = samples.collectEntries { meta, _list -> [meta.sample, meta] }
    return readJson(json).matrices
        .findAll { matrix -> matrix.classification == 'Singlet' }
        .collect { matrix -> [metas[matrix.name], folder.resolve(matrix.file.tokenize('/').last())] }
}
