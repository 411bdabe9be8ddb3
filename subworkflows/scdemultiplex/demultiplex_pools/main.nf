include { SCDEMULTIPLEX_RUN   } from '../../../modules/scdemultiplex/scdemultiplex/run/main'
include { SCDEMULTIPLEX_SPLIT } from '../../../modules/scdemultiplex/scdemultiplex/split/main'

include { chooseFiles                                     } from './cellranger'
include { poolId                                          } from './names'
include { logWarnings; matricesOf; sampleTable; samplesOf } from './samples'

workflow DEMULTIPLEX_POOLS {
    take:
    ch_pools // channel: [ meta, counts, samples, cells, cutoffs, initial_calls ], with [] for a file that is absent
    ch_rna   // channel: [ meta, matrix ], for the pools whose RNA is to be split

    main:
    // Tasks run under a safe id, as Nextflow does not quote every file name. This holds each pool's own meta.
    def metas = new java.util.concurrent.ConcurrentHashMap()
    def withOwnMeta = { meta, files -> [metas[meta.id], files] }

    SCDEMULTIPLEX_RUN(
        ch_pools.map { meta, counts, samples, cells, cutoffs, initial_calls ->
            def id = poolId(meta.id)
            if (metas.putIfAbsent(id, meta) != null) {
                error("Two pools have the id '${meta.id}'. Give each pool a meta.id of its own.")
            }
            def chosen = chooseFiles(counts, cells)
            [meta + [id: id], chosen.matrix, samples, chosen.cells, cutoffs, initial_calls]
        }
    )

    SCDEMULTIPLEX_SPLIT(
        ch_rna
            .map { meta, matrix -> [poolId(meta.id), matrix] }
            .join(ch_pools.map { meta, _counts, _samples, cells, _cutoffs, _initial_calls -> [poolId(meta.id), cells] })
            .join(SCDEMULTIPLEX_RUN.out.calls.map { meta, csv -> [meta.id, meta, csv] })
            .map { _id, matrix, cells, meta, csv -> [meta, chooseFiles(matrix, cells).matrix, csv] }
    )

    SCDEMULTIPLEX_RUN.out.summary
        .mix(SCDEMULTIPLEX_SPLIT.out.summary)
        .subscribe { meta, json -> logWarnings(metas[meta.id], json) }

    ch_samples = SCDEMULTIPLEX_RUN.out.barcodes
        .join(SCDEMULTIPLEX_RUN.out.summary)
        .map { meta, folder, json -> [meta.id, samplesOf(metas[meta.id], folder, json)] }

    matrices = SCDEMULTIPLEX_SPLIT.out.matrices
        .join(SCDEMULTIPLEX_SPLIT.out.summary)
        .map { meta, folder, json -> [meta.id, folder, json] }
        .join(ch_samples)
        .flatMap { _id, folder, json, samples -> matricesOf(samples, folder, json) }

    ch_each_sample = ch_samples.flatMap { _id, samples -> samples }
    barcodes = ch_each_sample.map { sample -> [sample.meta, sample.barcodes] }
    table = ch_each_sample
        .toList()
        .map { samples -> sampleTable(samples) }
        .collectFile(name: 'all_samples.csv')

    // The strict parser of Nextflow 25.04.0 emits only what `main:` has assigned under the same name.
    calls     = SCDEMULTIPLEX_RUN.out.calls.map(withOwnMeta)
    doublets  = SCDEMULTIPLEX_RUN.out.doublets.map(withOwnMeta)
    negatives = SCDEMULTIPLEX_RUN.out.negatives.map(withOwnMeta)
    summary   = SCDEMULTIPLEX_RUN.out.summary.map(withOwnMeta)
    report    = SCDEMULTIPLEX_RUN.out.report.map(withOwnMeta)
    multiqc   = SCDEMULTIPLEX_RUN.out.multiqc.map(withOwnMeta)
    exports   = SCDEMULTIPLEX_RUN.out.exports.map(withOwnMeta)

    emit:
    barcodes  = barcodes  // channel: [ sample meta, txt ]
    matrices  = matrices  // channel: [ sample meta, folder or h5ad ]
    calls     = calls     // channel: [ meta, csv ]
    doublets  = doublets  // channel: [ meta, txt ]
    negatives = negatives // channel: [ meta, txt ]
    summary   = summary   // channel: [ meta, json ]
    report    = report    // channel: [ meta, html ]
    multiqc   = multiqc   // channel: [ meta, json ]
    exports   = exports   // channel: [ meta, files ]
    table     = table     // channel: csv
}
