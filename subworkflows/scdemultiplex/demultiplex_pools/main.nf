include { SCDEMULTIPLEX_COUNTALLELES } from '../../../modules/scdemultiplex/scdemultiplex/countalleles/main'
include { SCDEMULTIPLEX_RUN          } from '../../../modules/scdemultiplex/scdemultiplex/run/main'
include { SCDEMULTIPLEX_SPLIT        } from '../../../modules/scdemultiplex/scdemultiplex/split/main'
include { SCDEMULTIPLEX_COMBINE      } from '../../../modules/scdemultiplex/scdemultiplex/combine/main'

include { readJson                                                  } from './json'
include { poolId                                                    } from './names'
include { matricesOf; samplesOf                                     } from './samples'
include { combineInput; countInput; namedPool; runInput; splitInput } from './task_inputs'
include { logPool; logProject; logSplit                             } from './verdicts'

workflow DEMULTIPLEX_POOLS {
    take:
    ch_pools // channel: [ meta, counts, samples, cells, cutoffs, initial_calls, genetics, variants, known_donors, compare ], with [] for a file that is absent
    ch_rna   // channel: [ meta, matrix, vdj ], for the pools whose RNA is to be read and split; [] as matrix means the counts, if they hold genes

    main:
    // Each pool's own meta, by the id that its tasks have.
    def metas = new java.util.concurrent.ConcurrentHashMap()
    def withOwnMeta = { meta, files -> [metas[meta.id], files] }
    def byId = { meta, files -> [meta.id, files] }

    ch_named = ch_pools.map { item ->
        if (metas.putIfAbsent(poolId(item[0].id), item[0]) != null) {
            error("Two pools have the id '${item[0].id}'. Give each pool a meta.id of its own.")
        }
        [poolId(item[0].id), namedPool(item)]
    }
    ch_matrices = ch_rna.map { item -> [poolId(item[0].id), [matrix: item[1], vdj: item[2] != null ? item[2] : []]] }

    // A pool whose counting fails is not called, as its lists would pass for those of tags and genotypes together.
    SCDEMULTIPLEX_COUNTALLELES(ch_named.filter { _id, pool -> pool.bams }.map { _id, pool -> countInput(pool) })
    SCDEMULTIPLEX_RUN(
        ch_named
            .join(SCDEMULTIPLEX_COUNTALLELES.out.alleles.map(byId))
            .map { id, pool, folder -> [id, pool + [genetics: folder]] }
            .mix(ch_named.filter { _id, pool -> !pool.bams })
            .join(ch_matrices, remainder: true)
            .filter { item -> item[1] != null }
            .map { _id, pool, rna -> runInput(pool, rna ? rna.matrix : []) }
    )
    SCDEMULTIPLEX_RUN.out.summary.subscribe { meta, json -> logPool(meta.pool, json) }

    SCDEMULTIPLEX_SPLIT(
        ch_named
            .join(ch_matrices)
            .join(SCDEMULTIPLEX_RUN.out.calls.map(byId))
            .join(SCDEMULTIPLEX_RUN.out.summary.map(byId))
            .filter { _id, _pool, rna, _csv, json -> rna.matrix != [] || readJson(json).containsKey('rna') }
            .map { _id, pool, rna, csv, json -> splitInput(pool, rna, csv, json) }
    )
    SCDEMULTIPLEX_SPLIT.out.summary.subscribe { meta, json -> logSplit(meta.pool, json) }

    // The matrices are large, so the last task gets only those that are to join the project's .h5ad.
    ch_for_h5ad = ch_rna
        .filter { item -> item[0].project_h5ad }
        .map { item -> [poolId(item[0].id)] }
        .join(SCDEMULTIPLEX_RUN.out.calls.map(byId))
        .join(SCDEMULTIPLEX_SPLIT.out.matrices.map(byId))
        .flatMap { _id, csv, folder -> [csv, folder] }
    // Waiting for each whole channel lets it run last, and also when some pools gave nothing.
    SCDEMULTIPLEX_COMBINE(
        SCDEMULTIPLEX_RUN.out.summary
            .mix(SCDEMULTIPLEX_RUN.out.report, SCDEMULTIPLEX_RUN.out.genotypes)
            .map { _meta, path -> path }
            .mix(ch_for_h5ad, SCDEMULTIPLEX_SPLIT.out.summary.map { _meta, json -> json })
            .toSortedList { one, other -> one.name <=> other.name }
            .map { results -> [results] }
            .combine(ch_named.map { _id, pool -> pool.meta }.toList().map { pools -> [pools] })
            .filter { _results, pools -> pools }
            .map { results, pools -> combineInput(pools, results) }
    )
    SCDEMULTIPLEX_COMBINE.out.summary.subscribe { _meta, json -> logProject(json) }

    ch_samples = SCDEMULTIPLEX_RUN.out.barcodes
        .join(SCDEMULTIPLEX_RUN.out.summary)
        .map { meta, folder, json -> [meta.id, samplesOf(metas[meta.id], folder, json)] }

    // The strict parser of Nextflow 25.04.0 emits only what `main:` has assigned under the same name.
    barcodes = ch_samples.flatMap { _id, samples -> samples }
    matrices = SCDEMULTIPLEX_SPLIT.out.matrices
        .join(SCDEMULTIPLEX_SPLIT.out.summary)
        .map { meta, folder, json -> [meta.id, folder, json] }
        .join(ch_samples)
        .flatMap { _id, folder, json, samples -> matricesOf(samples, folder, json) }
    calls           = SCDEMULTIPLEX_RUN.out.calls.map(withOwnMeta)
    doublets        = SCDEMULTIPLEX_RUN.out.doublets.map(withOwnMeta)
    negatives       = SCDEMULTIPLEX_RUN.out.negatives.map(withOwnMeta)
    summary         = SCDEMULTIPLEX_RUN.out.summary.map(withOwnMeta)
    report          = SCDEMULTIPLEX_RUN.out.report.map(withOwnMeta)
    multiqc         = SCDEMULTIPLEX_RUN.out.multiqc.map(withOwnMeta)
    exports         = SCDEMULTIPLEX_RUN.out.exports.map(withOwnMeta)
    donors          = SCDEMULTIPLEX_RUN.out.donors.map(withOwnMeta)
    genotypes       = SCDEMULTIPLEX_RUN.out.genotypes.map(withOwnMeta)
    alleles         = SCDEMULTIPLEX_COUNTALLELES.out.alleles.map(withOwnMeta)
    split           = SCDEMULTIPLEX_SPLIT.out.matrices.map(withOwnMeta)
    vdj             = SCDEMULTIPLEX_SPLIT.out.vdj.map(withOwnMeta)
    table           = SCDEMULTIPLEX_COMBINE.out.samples.map { _meta, csv -> csv }
    project_report  = SCDEMULTIPLEX_COMBINE.out.report
    project_summary = SCDEMULTIPLEX_COMBINE.out.summary
    project_h5ad    = SCDEMULTIPLEX_COMBINE.out.h5ad

    emit:
    barcodes        = barcodes        // channel: [ sample meta, txt ]
    matrices        = matrices        // channel: [ sample meta, folder or h5ad ]
    calls           = calls           // channel: [ meta, csv ]
    doublets        = doublets        // channel: [ meta, txt ]
    negatives       = negatives       // channel: [ meta, txt ]
    summary         = summary         // channel: [ meta, json ]
    report          = report          // channel: [ meta, html ]
    multiqc         = multiqc         // channel: [ meta, json ]
    exports         = exports         // channel: [ meta, files ]
    donors          = donors          // channel: [ meta, folder ]
    genotypes       = genotypes       // channel: [ meta, tsv.gz ]
    alleles         = alleles         // channel: [ meta, folder ]
    split           = split           // channel: [ meta, folder ]
    vdj             = vdj             // channel: [ meta, folder ]
    table           = table           // channel: csv
    project_report  = project_report  // channel: [ project meta, html ]
    project_summary = project_summary // channel: [ project meta, json ]
    project_h5ad    = project_h5ad    // channel: [ project meta, h5ad or folder ]
}
