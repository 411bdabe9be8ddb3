// What Nextflow's staging of users' files needs help with.

def realPath(path) {
    return path.scheme == 'file' ? path.toRealPath() : path
}

// Nextflow can fetch a file from such an address, but cannot list a folder.
def isOnWeb(path) {
    return path.scheme in ['http', 'https', 'ftp']
}

// What a folder holds, without hidden files. Empty for anything but a folder.
def entriesOf(folder) {
    def all = folder.isDirectory() ? java.nio.file.Files.list(folder).withCloseable { stream -> stream.toList() } : []
    return all.findAll { entry -> !entry.name.startsWith('.') && entry.name != '__MACOSX' }.toSorted { entry -> entry.name }
}

// It changes with any of the files. -resume looks at a folder's own date only, and would miss a file replaced inside it.
def stamp(paths) {
    def stamps = paths.collect { path -> path.isDirectory() ? stamp(entriesOf(path)) : "${path.toUriString()} ${path.size()} ${path.lastModified()}" }
    return stamps.join('\n').md5()
}

def folderStamp(paths) {
    return stamp(paths.findAll { path -> path.isDirectory() })
}

// The path itself, or a copy under a harmless name. A link would not do, as Nextflow stages a link's target.
def stageable(path) {
    // Nextflow leaves these bare in a task's script, where the shell could turn them into another file's name.
    def bare = /[\x24*?\[\]{}\t\r\n]/
    if (!(realPath(path).toString() + path.name).find(bare)) {
        return path
    }
    def folder = workflow.workDir.resolve("renamed/${(stamp([path]) + path.name).md5()}")
    def copy = folder.resolve("copy/${path.name.replaceAll(bare, '_')}")
    if (!folder.resolve('complete').exists()) {
        copy.parent.mkdirs()
        copy.isDirectory() ? copy.deleteDir() : copy.delete()
        realPath(path).copyTo(copy)
        folder.resolve('complete').text = ''
    }
    return copy
}

// A CSV file for a task. The same text gives the same untouched file, so that -resume finds the task unchanged.
def stagedTable(name, text) {
    def table = workflow.workDir.resolve("tables/${text.md5()}/${name}")
    if (!table.exists() || table.getText('UTF-8') != text) {
        table.parent.mkdirs()
        table.setText(text, 'UTF-8')
    }
    return table
}
